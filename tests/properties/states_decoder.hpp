// Reads states as docs/states-format.md describes them, with none of the library's code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace dynreduce::test {

struct DecodedOperation {
  int op = 0;
  int accumulator = 0;
  int indices = 0;
  int text_kind = 0;
  int weighted = 0;
  int value_type = 0;
  std::size_t record_bytes = 0;
  std::uint64_t text_hash = 0;

  /// For each output, of finite elements and with no correction. A definition's are 0.
  std::vector<long double> results;
  std::vector<std::int64_t> result_indices;
};

struct DecodedStates {
  int mode = 0;
  std::uint64_t index_end = 0;
  std::vector<DecodedOperation> operations;
  std::vector<std::int64_t> lengths;
};

/// Throws if the bytes are not exactly those of format 2.
DecodedStates decode_states(std::span<const std::byte> bytes);

}  // namespace dynreduce::test
