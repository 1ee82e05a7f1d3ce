// The header of NumPy's .npy format, versions 1 to 3.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "dynreduce/types.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {

struct NpyHeader {
  Type type = Type::f32;
  std::vector<i64> lengths;
  bool fortran_order = false;
  /// Whether the file's byte order differs from this machine's.
  bool swapped = false;
  i64 elements = 1;
  /// Where the data starts.
  std::size_t bytes = 0;
};

/// Reads the next bytes of a stream, and returns how many there were.
using ByteReader = std::function<std::size_t(std::span<std::byte>)>;

/// The type that the user gave, which counts only where the file has elements of that size and no
/// type.
struct NamedType {
  std::optional<Type> type{};
  /// The flag that gives it. Where there is none, a file must state its type.
  std::string_view flag{};
};

/// Consumes the header and no more. What it cannot accept it refuses by name.
NpyHeader read_npy_header(const ByteReader& read, NamedType named);

/// All that precedes the data of a row-major array. NumPy must have the type.
std::string npy_header_for(Type type, std::span<const i64> lengths);

}  // namespace dynreduce::driver
