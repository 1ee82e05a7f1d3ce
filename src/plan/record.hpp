// Which struct of kernel_templates/states holds an operation's portable state.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "core/signature.hpp"

namespace dynreduce {

/// The kernel that writes, merges and finishes records.
inline constexpr Family states_family{"states", "states/kernel.h", "states::StatesKernel"};

struct Record {
  /// Relative to kernel_templates/.
  std::string_view header;
  /// In the terms of a Formula. `{0}` stands for the operation's own type.
  std::string type;
  i64 bytes;
  /// A bit for each 8 bytes, set where format 1 of the states has them too.
  std::uint64_t format1_words = (std::uint64_t{1} << bytes / 8) - 1;

  [[nodiscard]] i64 format1_bytes() const { return i64{8} * std::popcount(format1_words); }
};

Record record_of(const OperationSpec& spec, const Computation& computation);

/// The record's whole type, given that of the operation which reduces a shard.
std::string record_type(const OperationSpec& spec, const Computation& computation,
                        std::string_view own_type);

/// For each output, of all operations together. The kernel asserts that it is right.
i64 record_bytes(const Computation& computation);

/// The type in which an extreme is recorded: f64, i64 or u64.
Type key_type(Op op, Type operand);

}  // namespace dynreduce
