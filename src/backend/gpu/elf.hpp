// Both vendors' binaries are 64-bit ELF files.
#pragma once

#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>

namespace dynreduce {

/// Nothing if the value would reach past the end.
template <class Value>
std::optional<Value> read_at(std::span<const std::byte> bytes, std::size_t offset) {
  if (offset > bytes.size() || bytes.size() - offset < sizeof(Value)) return std::nullopt;
  Value value;
  std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

/// Empty if the file has no such section or is damaged.
std::span<const std::byte> elf_section(std::span<const std::byte> file, std::string_view name);

}  // namespace dynreduce
