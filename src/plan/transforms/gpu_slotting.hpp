// How a GPU's threads can cut a transform's elements into slots, and what their kernels then need.
#pragma once

#include <optional>
#include <string_view>

#include "plan/formula.hpp"
#include "plan/transforms/map_geometry.hpp"

namespace dynreduce::transforms {

/// Where the elements of one load lie.
enum class Slotting {
  /// Along a reduced axis, in runs that are whole, aligned slots.
  rows,
  /// Likewise, with half as many small elements in a slot.
  narrow_rows,
  /// As for rows, in one run that may start and end inside a slot.
  irregular_rows,
  /// As for rows, where those are short and follow each other. They pass through shared memory.
  short_rows,
  /// Along a kept axis.
  columns,
  /// Each load is one element.
  single,
  /// Likewise, where short reductions fill a stretch of memory, which passes through shared memory.
  short_singles,
};

constexpr bool passes_through_shared_memory(Slotting slotting) {
  return slotting == Slotting::short_rows || slotting == Slotting::short_singles;
}

/// The registers that so many elements of each of these sizes take.
i64 words_in(const std::vector<i64>& element_bytes, i64 elements);

/// What a transform asks of a kernel, whatever the shape.
struct MapDemands {
  MapDemands(const Computation& computation, const DeviceInfo& its_device);

  [[nodiscard]] i64 vector(Slotting slotting) const;
  /// The reductions that one thread takes part in.
  [[nodiscard]] i64 width(Slotting slotting) const {
    return slotting == Slotting::columns ? vector(slotting) : 1;
  }
  /// Nothing, if a thread has too few registers for so many loads.
  [[nodiscard]] std::optional<Variant> variant(const Family& family, Slotting slotting,
                                               int loads) const;
  /// For a kernel that needs so many registers, and so many more with AMD's compiler.
  [[nodiscard]] int register_limit(i64 needed, i64 more_on_amd) const;
  [[nodiscard]] i64 arrays_read() const {
    return std::ssize(held_bytes) + std::ssize(late_bytes) + std::ssize(steady_bytes);
  }

  const DeviceInfo& device;
  i64 input_bytes;
  /// 0 where there is no map.
  i64 result_bytes;
  /// Of one element of each array that the reduction reads, of each that only the map reads, and of
  /// each with one value for a whole reduction.
  std::vector<i64> held_bytes;
  std::vector<i64> late_bytes;
  std::vector<i64> steady_bytes;
  /// The numbers of those that only the map reads.
  std::vector<std::size_t> late_arrays;
  /// For one element, of the full-size arrays: all that are read, those that the reduction reads,
  /// and the widest.
  i64 read_bytes = 0;
  i64 reduced_bytes = 0;
  i64 widest_bytes = 0;
  i64 real_bytes;
  i64 state_bytes;
  /// At least the size of the function's Factors.
  i64 factors_bytes;
  /// Of the reduction.
  Effort effort;
  /// Instructions to map one element, and to prepare for a reduction's.
  double map_per_element;
  double map_per_output;
};

/// Whether counters and the offsets within one reduction fit in 32 bits. A thread adds those to its
/// own pointers, so the arrays may be far larger.
bool counts_in_32_bits(const Request& request);

/// The outputs whose elements fill a stretch of memory alike in the input and the result: the
/// fewest that do so, and the most. Nothing, if none do.
struct DenseOutputs {
  i64 fewest;
  i64 most;
};
std::optional<DenseOutputs> dense_outputs(const Layout& layout);

/// The walks for that way to cut slots, if the layout allows it.
std::optional<Walks> walks_for(const Request& request, const MapDemands& demands,
                               Slotting slotting);

std::vector<const Solver*> one_stage_solvers();
const Solver& summing_rows_solver();
const Solver& gpu_two_stage_solver();

}  // namespace dynreduce::transforms
