#pragma once

#include <string>
#include <vector>

#include "backend/backend.hpp"

namespace dynreduce {

/// The machine's C++ compiler: $DYNREDUCE_CXX, or else the first of c++, g++ and clang++ on the
/// PATH. It is run without a shell, in a private folder. It ends with this process, and when the
/// calling thread is interrupted.
class HostCompiler {
 public:
  /// Throws Kind::unavailable if there is none.
  HostCompiler();

  /// Changes whenever the compiler does. Only a wrapper, such as a script or ccache, has to be run
  /// to find that out.
  [[nodiscard]] std::string version() const;

  /// Compiles and links with `-shared -fPIC` and the flags, which may end with libraries. Throws
  /// Kind::compile_failed with the compiler's log, or Kind::unavailable if it cannot compile
  /// anything with them.
  [[nodiscard]] Binary shared_object(const std::string& source,
                                     const std::vector<std::string>& flags) const;

 private:
  std::string path_;
};

}  // namespace dynreduce
