#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "host/driver_online/file.hpp"
#include "host/driver_online/provisional_paths.hpp"

namespace dynreduce::driver {

/// Refuses, before any work is done, an output that cannot be written, that is named twice or that
/// is the input file.
void check_output_paths(const std::vector<std::string>& outputs,
                        const std::vector<std::string>& inputs);

/// Files that appear together or not at all. Each is written under a temporary name, so a file of
/// the same name is untouched until commit(). A device or a pipe is written directly.
/// Files and folders that were not committed are removed, also if a signal ends the program.
class OutputFiles {
 public:
  /// With any missing parents.
  void make_folder(const std::string& path);

  /// Ends the current file and starts the next.
  void open(const std::string& path);
  void write(std::span<const std::byte> bytes);
  /// Ends the current file, and so reports a write that failed late.
  void close();

  void commit();

 private:
  struct Staged {
    std::string temporary;
    std::string destination;
  };

  ProvisionalPaths provisional_;
  File file_;
  std::string path_;
  std::vector<Staged> staged_;
};

}  // namespace dynreduce::driver
