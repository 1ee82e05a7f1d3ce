// Which structs of kernel_templates compute an operation, and what the planner must know of them.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/arithmetic.hpp"
#include "core/computation.hpp"
#include "core/device_info.hpp"
#include "core/signature.hpp"

namespace dynreduce {

struct StateShape {
  i64 bytes = 4;
  i64 alignment = 4;
};

/// Rough instruction counts, for cost models.
struct Effort {
  double per_element = 1;
  /// Each call of add_tile, whatever the tile's size.
  double per_tile = 0;
  double per_merge = 1;
  double per_output = 2;
};

/// A type of the kernels, in pieces, so that planning never formats text. Each template takes the
/// one before it as its first argument: {"Sum<...>", {"Mean"}} stands for Mean<Sum<...>>.
class TypeText {
 public:
  TypeText(std::string_view innermost = "") : innermost_(innermost) {}

  TypeText& within(std::string_view name, std::string_view further_arguments = "") {
    wrappers_.at(size_++) = {name, further_arguments};
    return *this;
  }

  [[nodiscard]] std::string text() const;
  bool operator==(const TypeText&) const = default;

 private:
  std::string_view innermost_;
  std::array<std::pair<std::string_view, std::string_view>, 4> wrappers_{};
  std::size_t size_ = 0;
};

/// The struct of kernel_templates/ops that reduces. Its text may use the names that
/// src/jit/source.cpp declares for each operation, such as `Element` and `Accumulator`.
struct Formula {
  /// Relative to kernel_templates/.
  std::string_view header;
  /// It leaves out a user's text, which jit/user_source.hpp adds.
  TypeText type;
  StateShape state;
  Effort effort;
};

/// The struct of kernel_templates/states that holds an operation's portable state.
struct Record {
  std::string_view header;
  /// Beside a Formula's names, it may use `Own` for the struct that reduced the shard.
  TypeText type;
  i64 bytes;
  /// A bit for each 8 bytes, set where format 1 of the states has them too.
  std::uint64_t format1_words = (std::uint64_t{1} << bytes / 8) - 1;

  [[nodiscard]] i64 format1_bytes() const { return i64{8} * std::popcount(format1_words); }
};

/// The kernel that writes, merges and finishes records.
inline constexpr Family states_family{"states", "states/kernel.h", "states::StatesKernel"};

/// What a Variant's `quick_doubles` is. Such formulas count on fewer than 2^31 elements.
bool has_quick_doubles(const Computation& computation, const DeviceInfo& device, bool wide);

/// `wide` and `quick_doubles` are as in a Variant, here and below.
Formula formula_of(const OperationSpec& spec, const Computation& computation, bool wide,
                   bool quick_doubles = false);
Record record_of(const OperationSpec& spec, const Computation& computation);

/// The first operation that has no record, and so cannot be reduced in shards.
std::optional<Op> first_without_record(const Computation& computation);

/// The size of the Reducer's State, and of one output's records. Every kernel asserts its own.
i64 state_bytes(const Computation& computation, bool wide, bool quick_doubles = false);
i64 record_bytes(const Computation& computation);

/// Of all operations together, with the widening of elements.
Effort effort_of(const Computation& computation, bool quick_doubles = false);

/// Bytes written for each output, by all operations together.
i64 output_bytes(const Computation& computation);

/// The type in which an extreme is recorded: f64, i64 or u64.
Type key_type(Op op, Type elements);

}  // namespace dynreduce
