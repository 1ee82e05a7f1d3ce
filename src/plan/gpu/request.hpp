// What all GPU solvers derive from a request.
#pragma once

#include <algorithm>
#include <limits>
#include <span>
#include <vector>

#include "kernel_templates/gpu/geometry.h"
#include "plan/formula.hpp"
#include "plan/solver.hpp"

namespace dynreduce::gpu {

using namespace kernels::gpu;  // NOLINT(google-build-using-namespace): the kernels' own names

/// The bytes of the widest load, and the threads of the largest block.
inline constexpr i64 slot_bytes = 16;
inline constexpr i64 max_threads = 256;
/// The least that memory reads or writes.
inline constexpr i64 sector_bytes = 32;
inline constexpr i64 cache_line_bytes = 128;

/// The most tiles that one thread adds to one state. With the merges that follow, it keeps an f32
/// sum under 160 roundings in a row, and so within the accuracy rule. Longer work is split.
inline constexpr i64 max_chain = 64;

constexpr Family gpu_family(Family family) {
  family.narrows_geometry = true;
  return family;
}

/// Reduced axes, ordered and turned so that a walk over them meets rising positions.
struct RisingAxes {
  explicit RisingAxes(std::vector<Axis> reduced);

  std::vector<Axis> axes;
  /// From where the given axes start to where these do.
  i64 offset = 0;
  PerArray<i64> offsets{};
  i64 position = 0;
};

/// What a computation asks of a kernel with one width of Index, whatever the shape.
struct Demands {
  Demands(const Computation& computation, const DeviceInfo& device, bool wide_index);

  /// Elements in a slot of the widest load.
  [[nodiscard]] i64 vector() const { return slot_bytes / element_bytes; }

  /// The registers that the elements of one slot take in all arrays together.
  [[nodiscard]] i64 slot_words(i64 elements, const Readings& each) const;
  /// Whether one load holds the slot of each contiguous array.
  [[nodiscard]] bool slots_hold_all() const;
  /// Halves the loads of a round until those of all arrays fit in a thread's registers.
  [[nodiscard]] int fitting_loads(int loads, i64 elements, const Readings& each) const;

  bool wide;
  /// In reproducible mode or with several operations, adding a tile takes many registers.
  bool compound;
  /// As in DeviceInfo.
  bool cheap_spills;
  /// As in Variant.
  bool quick_doubles;
  i64 arrays;
  PerArray<i64> array_bytes{};
  /// How they are read along the innermost axis.
  Readings readings{};
  /// Of the widest array that is not broadcast along that axis. It sets the length of a slot.
  i64 element_bytes;
  i64 state_bytes;
  i64 output_bytes;
  Effort effort;
};

/// A request, and what follows from it for one width of Index.
struct GpuRequest : Request, Demands {
  GpuRequest(const Request& request, bool wide_index);

  const GpuTuning& tuning;
  const SearchLimits& limits;
  /// Writes of less than a sector, where outputs are stored in the order of their numbers.
  double scattered_writes = 0;
  /// The bytes of all arrays, without the repeats of broadcasting, for each byte of a slot.
  double traffic = 1;

  [[nodiscard]] i64 input_bytes() const {
    return static_cast<i64>(
        traffic * static_cast<double>(reduction.outputs * reduction.count * element_bytes));
  }
  /// Whether reading the input takes much longer than launching does.
  [[nodiscard]] bool is_large() const { return input_bytes() > i64{96} << 20; }

  [[nodiscard]] InputRange input_range(bool whole_slots, const RisingAxes& walked,
                                       std::size_t array = 0) const;
  /// Whether the array's slots are aligned alike, given that the leading array's are.
  [[nodiscard]] bool keeps_slots_whole(std::size_t array, i64 elements) const;
  /// The instructions that the operands' loads add to those of a slot.
  [[nodiscard]] double operand_instructions(const Variant& variant, i64 outer_axes,
                                            bool misaligned) const;

  /// The geometry, and where there are operands, what `array_of` gives for each array.
  template <class Geometry, class ArrayOf>
  [[nodiscard]] std::vector<std::uint64_t> with_arrays(const Geometry& geometry,
                                                       const ArrayOf& array_of) const {
    std::vector<std::uint64_t> words = words_of(geometry);
    for (i64 i = 0; i < arrays && arrays > 1; ++i)
      append_geometry(words, array_of(static_cast<std::size_t>(i)));
    return words;
  }

  [[nodiscard]] Signature signature(const Variant& variant) const;
};

/// The choices that a solver has weighed so far.
class Choices {
 public:
  Choices(std::vector<Choice>& list, double hopeless_ratio)
      : list_(list), hopeless_ratio_(hopeless_ratio) {}

  void add(const Choice& choice) {
    if (list_.empty()) list_.reserve(96);
    list_.push_back(choice);
    best_us_ = std::min(best_us_, choice.estimated_us);
  }
  [[nodiscard]] std::size_t size() const { return list_.size(); }
  [[nodiscard]] std::span<Choice> since(std::size_t size) { return std::span(list_).subspan(size); }

  /// Whether a choice with this estimate is too slow for a small change to make it the best.
  [[nodiscard]] bool outclass(double estimated_us) const {
    return estimated_us > hopeless_ratio_ * best_us_;
  }

  /// Whether there are choices from this one on, and all of them are.
  [[nodiscard]] bool outclass_since(std::size_t first) const {
    const auto outclassed = [&](const Choice& choice) { return outclass(choice.estimated_us); };
    return size() > first && std::ranges::all_of(std::span(list_).subspan(first), outclassed);
  }

 private:
  std::vector<Choice>& list_;
  double hopeless_ratio_;
  double best_us_ = std::numeric_limits<double>::infinity();
};

/// A GPU solver, whose kernels exist for both widths of Index.
class GpuSolver : public Solver {
 public:
  [[nodiscard]] Offer offer(const Request& request) const final;
  void estimate(const Request& request, std::span<Choice> choices) const final;
  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const final;
  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const final;

 private:
  /// Adds choices, or returns why there can be none.
  virtual std::string_view propose(const GpuRequest& request, Choices& choices) const = 0;
  [[nodiscard]] virtual double estimate_of(const GpuRequest& request,
                                           const Choice& choice) const = 0;
  [[nodiscard]] virtual Schedule build(const GpuRequest& request, const Choice& choice) const = 0;
  [[nodiscard]] virtual std::vector<Variant> variants_for(const Demands& demands) const = 0;
};

/// Sets the register limit of a kernel whose threads hold this many words of loaded data and this
/// many states. Where spills are cheap, it is the lowest that lets another block fit on a
/// processor. Elsewhere it leaves room to spare.
Variant with_register_limit(Variant variant, const Demands& demands, i64 data_words, i64 states);

/// A power of two: how many elements a thread should load at a time. An operation that computes
/// for longer than its loads take needs few in flight, and more would only lengthen its code.
i64 most_round_elements(const Demands& demands);

const Solver& rows_solver();
const Solver& staged_solver();
const Solver& tile_solver();
const Solver& transpose_solver();
const Solver& general_solver();

/// The reduced axes among these, or the kept ones.
std::vector<Axis> axes_of_kind(std::span<const Axis> axes, bool reduced);

/// Whether every stride is a whole number of units.
bool strides_divide_by(std::span<const Axis> axes, i64 unit);

/// Whether the tuned kernels' argument can say where each output is stored.
bool outputs_fit_tuned_kernels(const Layout& layout);

inline constexpr std::string_view too_many_axes = "more axes than its walks can hold";

constexpr kernels::u64 field(i64 value) { return static_cast<kernels::u64>(value); }
constexpr double real(i64 value) { return static_cast<double>(value); }

}  // namespace dynreduce::gpu
