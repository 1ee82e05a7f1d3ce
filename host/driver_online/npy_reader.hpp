#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "host/driver_online/file.hpp"
#include "host/driver_online/npy_header.hpp"

namespace dynreduce::driver {

/// Reads a .npy file from front to back, so that a pipe serves too. It holds none of the data.
class NpyReader {
 public:
  /// Reads the header, and refuses a regular file that is too short for it.
  NpyReader(const std::string& path, NamedType named);
  NpyReader(File file, std::string name, NamedType named = {});

  [[nodiscard]] const NpyHeader& header() const { return header_; }

  /// The next elements, in this machine's byte order and with every bool 0 or 1.
  void read(std::span<std::byte> elements);

 private:
  std::size_t read_bytes(std::span<std::byte> bytes);
  void check_data_size(std::size_t present) const;

  File file_;
  std::string name_;
  NpyHeader header_;
  std::size_t data_bytes_read_ = 0;
};

}  // namespace dynreduce::driver
