#pragma once

#include <initializer_list>

#include "compat/common/status.hpp"

namespace dynreduce::compat {

/// A library that the process has loaded already, even privately, as Python's modules do.
class LoadedLibrary {
 public:
  /// The first of the files that is loaded, else whichever global library defines the symbol.
  LoadedLibrary(std::initializer_list<const char*> files, const char* symbol);

  [[nodiscard]] bool present() const { return present_; }

  /// Null if it is missing.
  [[nodiscard]] void* find(const char* symbol) const;

  /// Converts to a pointer to any function.
  struct Function {
    void* address;

    template <class Result, class... Parameters>
    using Pointer = Result (*)(Parameters...);

    template <class Result, class... Parameters>
    operator Pointer<Result, Parameters...>() const {
      return reinterpret_cast<Pointer<Result, Parameters...>>(address);
    }
  };
  [[nodiscard]] Function require(const char* symbol) const;

 private:
  void* handle_;
  bool present_;
};

/// For the result of one of its functions, where 0 is success.
inline void check_status(int status, const char* action, Fault fault = &Statuses::bad_argument) {
  if (status != 0) refuse_as(fault, "cannot {}: status {}", action, status);
}

}  // namespace dynreduce::compat
