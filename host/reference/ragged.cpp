#include "ragged.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <variant>

#include "panel.hpp"
#include "threads.hpp"

namespace dynreduce::reference {
namespace {

using Numbers = std::vector<std::int64_t>;

/// Cuts `items` into ranges by their number alone, and runs `visit(task, first, end)` on each.
struct Tasks {
  explicit Tasks(std::int64_t its_items, std::int64_t elements)
      : items(its_items),
        count(std::clamp<std::int64_t>(std::min(items, (items + elements) >> 16), 1, 256)) {}

  void run(const std::function<void(std::int64_t, std::int64_t, std::int64_t)>& visit) const {
    run_on_all_threads(count, [&](std::int64_t task) {
      visit(task, items * task / count, items * (task + 1) / count);
    });
  }

  std::int64_t items;
  std::int64_t count;
};

Numbers or_packed(const Numbers& strides, const Numbers& lengths) {
  if (!strides.empty()) return strides;
  Numbers packed(lengths.size());
  std::exclusive_scan(lengths.rbegin(), lengths.rend(), packed.rbegin(), std::int64_t{1},
                      std::multiplies());
  return packed;
}

/// Turns the result of a segment's plain reduction into the segment's own. `empty` is given only
/// for one that has no element.
Expectation of_segment(Expectation expected, Op op, std::int64_t start, std::int64_t count,
                       const decltype(Segments::empty)& empty) {
  const bool is_index = op == Op::argmin || op == Op::argmax;
  const auto own = is_index ? static_cast<std::int64_t>(expected.whole.value()) : expected.index;
  const std::int64_t index = count == 0 || own < 0 ? -1 : start + own;
  if (is_index) return Expectation::whole_number(index);
  if (empty) {
    const auto* const whole = std::get_if<std::int64_t>(&*empty);
    expected = whole != nullptr ? Expectation::whole_number(*whole)
                                : Expectation::exactly(std::get<double>(*empty));
  }
  expected.index = index;
  return expected;
}

struct PositionArray {
  [[nodiscard]] std::int64_t clamped(std::int64_t number, std::int64_t most) const {
    const Whole entry = load_whole(shape.value().type, data, number * shape.value().stride);
    return static_cast<std::int64_t>(std::clamp<Whole>(entry, 0, most));
  }

  std::optional<Positions> shape;
  const void* data = nullptr;
};

/// The reduced axis of a problem with segments, and the plain problem that is left of it.
struct SegmentedAxis {
  explicit SegmentedAxis(const Problem& problem) : plain(problem) {
    const Segments& segments = problem.segments.value();
    std::size_t rank = problem.lengths.size();
    for (const Operand& operand : problem.operands) rank = std::max(rank, operand.lengths.size());
    const int listed = problem.axes.list().value_or(std::vector{0}).at(0);
    const std::size_t axis = listed < 0 ? rank + listed : listed;

    // Every array keeps its strides, and has length 1 along the axis.
    const auto shorten = [&](Numbers& lengths, Numbers& strides, std::size_t array) {
      strides = or_packed(strides, lengths);
      if (rank - axis > lengths.size()) return;
      const std::size_t own = lengths.size() - (rank - axis);
      if (array == 0) input_rows = lengths[own];
      if (lengths[own] != 1) rows = lengths[own];
      step.arrays.at(array) = lengths[own] == 1 ? 0 : strides[own];
      lengths[own] = 1;
    };
    shorten(plain.lengths, plain.strides, 0);
    for (std::size_t i = 0; i < plain.operands.size(); ++i)
      shorten(plain.operands[i].lengths, plain.operands[i].strides, i + 1);
    if (segments.take) rows = segments.take->length;
    plain.segments.reset();
    if (!segments.offsets) return;

    const Numbers lengths = output_lengths(problem);
    const auto take_out = [&](Numbers& strides) {
      strides = or_packed(strides, lengths);
      const std::int64_t stride = strides[axis];
      strides.erase(strides.begin() + static_cast<std::ptrdiff_t>(axis));
      return stride;
    };
    step.value = take_out(plain.output_strides);
    step.index = take_out(plain.index_strides);
    step.position = std::max<std::int64_t>(or_packed({}, lengths)[axis], 1);
    count = lengths[axis];
  }

  Problem plain;
  /// In the arrays from row to row, and in the outputs from segment to segment.
  Place step{.position = 1};
  std::int64_t count = 1;
  std::int64_t rows = 1;
  std::int64_t input_rows = 1;
};

class SegmentVerification {
 public:
  SegmentVerification(const Problem& problem, const void* input, std::span<const Outcome> outcomes,
                      std::span<const void* const> operands)
      : segments_(problem.segments.value()),
        operands_(problem.operands),
        axis_(problem),
        tiling_(axis_.plain),
        panel_(problem, outcomes),
        arrays_{{problem.type, input}},
        offsets_{segments_.offsets, operands[problem.operands.size()]},
        take_{segments_.take, operands.back()} {
    for (std::size_t i = 0; i < problem.operands.size(); ++i)
      arrays_.push_back({problem.operands[i].type, operands[i]});
  }

  [[nodiscard]] std::vector<Verdict> run() const {
    const std::int64_t outputs = tiling_.kept.size();
    const Tasks tasks(axis_.count, axis_.rows * outputs);
    std::vector<std::vector<Verdict>> parts(tasks.count, std::vector<Verdict>(panel_.rules.size()));
    tasks.run([&](std::int64_t task, std::int64_t first, std::int64_t end) {
      Tile tile = panel_.new_tile();
      const Ledgers ledgers = panel_.new_ledgers();
      for (std::int64_t output = 0; output < outputs; output += tiling_.outputs_per_tile) {
        tiling_.kept.list(output, std::min(tiling_.outputs_per_tile, outputs - output),
                          tile.outputs);
        for (std::int64_t segment = first; segment < end; ++segment)
          check(segment, tile, ledgers, parts[task]);
      }
    });
    return total_of(std::move(parts));
  }

 private:
  [[nodiscard]] std::int64_t start_of(std::int64_t segment) const {
    return offsets_.shape ? offsets_.clamped(segment, axis_.rows) : segment * axis_.rows;
  }

  [[nodiscard]] Place place_of_row(std::int64_t row, std::int64_t position) const {
    Place place{.position = position};
    for (std::size_t i = 0; i < arrays_.size(); ++i) place.arrays[i] = row * axis_.step.arrays[i];
    if (take_.shape)
      place.arrays[0] = take_.clamped(row, axis_.input_rows - 1) * axis_.step.arrays[0];
    return place;
  }

  [[nodiscard]] bool selects_any(const Tile& tile, std::size_t output) const {
    for (std::size_t i = 0; i < operands_.size(); ++i) {
      const Role role = operands_[i].role;
      if (role != Role::where && role != Role::unless) continue;
      return std::ranges::any_of(tile.elements, [&](const Place& element) {
        const std::int64_t at = tile.outputs[output].arrays[i + 1] + element.arrays[i + 1];
        return (load_whole(Type::boolean, arrays_[i + 1].data, at) != 0) == (role == Role::where);
      });
    }
    return true;
  }

  void check(std::int64_t segment, Tile& tile, const Ledgers& ledgers,
             std::vector<Verdict>& verdicts) const {
    const std::int64_t start = start_of(segment);
    const std::int64_t count = start_of(segment + 1) - start;
    const std::int64_t piece = tile.outputs.size() > 32 ? 64 : 512;
    for (const auto& ledger : ledgers) ledger->reset(tile.outputs.size());
    std::vector<bool> has_any(tile.outputs.size());
    for (std::int64_t done = 0; done < count; done += piece) {
      tile.elements.resize(std::min(piece, count - done));
      for (std::int64_t i = 0; i < std::ssize(tile.elements); ++i)
        tile.elements[i] = place_of_row(start + done + i, done + i);
      tile.read(arrays_, tile.outputs.size() >= 8);
      for (std::size_t i = 0; i < has_any.size() && segments_.empty; ++i)
        has_any[i] = has_any[i] || selects_any(tile, i);
      for (const auto& ledger : ledgers) ledger->add(tile);
    }
    for (std::size_t output = 0; output < tile.outputs.size(); ++output) {
      Place place = tile.outputs[output];
      const std::int64_t inner = axis_.step.position;
      place.position =
          (place.position / inner * axis_.count + segment) * inner + place.position % inner;
      place.value += segment * axis_.step.value;
      place.index += segment * axis_.step.index;
      for (std::size_t i = 0; i < ledgers.size(); ++i) {
        const Expectation expected =
            of_segment(ledgers[i]->result(output), panel_.rules[i].op, start, count,
                       has_any[output] ? std::nullopt : segments_.empty);
        panel_.judges[i].check(expected, place, verdicts[i]);
      }
    }
  }

  Segments segments_;
  std::vector<Operand> operands_;
  SegmentedAxis axis_;
  Tiling tiling_;
  Panel panel_;
  std::vector<Array> arrays_;
  PositionArray offsets_;
  PositionArray take_;
};

/// Adds a tensor's elements, whose positions start at `first_position`, to the ledgers' one output.
void add_tensor(const Array& array, const Tensor& tensor, std::int64_t first_position, Tile& tile,
                const Ledgers& ledgers) {
  const Tiling tiling({.lengths = tensor.lengths, .strides = tensor.strides});
  const std::int64_t count = tiling.reduced.size();
  tile.outputs.assign(1, {});
  for (std::int64_t done = 0; done < count; done += tiling.elements_per_output) {
    tiling.reduced.list(done, std::min(tiling.elements_per_output, count - done), tile.elements);
    for (Place& element : tile.elements) element.position += first_position;
    tile.read({&array, 1}, false);
    for (const auto& ledger : ledgers) ledger->add(tile);
  }
}

}  // namespace

std::vector<Verdict> verify_segments(const Problem& problem, const void* input,
                                     std::span<const Outcome> outcomes,
                                     std::span<const void* const> operands) {
  return SegmentVerification(problem, input, outcomes, operands).run();
}

std::vector<Verdict> verify_list(const Problem& problem, std::span<const Outcome> outcomes,
                                 std::span<const void* const> tensors) {
  const List& list = problem.list.value();
  const Panel panel(problem, outcomes);
  Numbers starts{0};
  for (const Tensor& tensor : list.tensors) {
    starts.push_back(starts.back() + std::reduce(tensor.lengths.begin(), tensor.lengths.end(),
                                                 std::int64_t{1}, std::multiplies()));
  }
  const Tasks tasks(std::ssize(list.tensors), starts.back());
  std::vector<std::vector<Verdict>> parts(tasks.count, std::vector<Verdict>(outcomes.size()));
  const auto judge = [&](const Ledgers& ledgers, std::int64_t count, const Place& output,
                         std::vector<Verdict>& verdicts) {
    for (std::size_t i = 0; i < ledgers.size(); ++i) {
      panel.judges[i].check(of_segment(ledgers[i]->result(0), panel.rules[i].op, 0, count,
                                       count == 0 ? list.empty : std::nullopt),
                            output, verdicts[i]);
    }
  };
  const auto stride_of = [](const Numbers& strides) { return strides.empty() ? 1 : strides[0]; };

  std::vector<Ledgers> totals(tasks.count);
  tasks.run([&](std::int64_t task, std::int64_t first, std::int64_t end) {
    Tile tile = panel.new_tile();
    const Ledgers& ledgers = totals[task] = panel.new_ledgers();
    for (const auto& ledger : ledgers) ledger->reset(1);
    for (std::int64_t i = first; i < end; ++i) {
      const Tensor& tensor = list.tensors[i];
      add_tensor({tensor.type.value_or(problem.type), tensors[i]}, tensor,
                 list.each ? 0 : starts[i], tile, ledgers);
      if (!list.each) continue;
      judge(ledgers, starts[i + 1] - starts[i],
            {.position = i,
             .value = i * stride_of(problem.output_strides),
             .index = i * stride_of(problem.index_strides)},
            parts[task]);
      for (const auto& ledger : ledgers) ledger->reset(1);
    }
  });
  if (!list.each) {
    for (std::int64_t task = 1; task < tasks.count; ++task) {
      for (std::size_t i = 0; i < outcomes.size(); ++i) totals[0][i]->merge(*totals[task][i]);
    }
    judge(totals[0], starts.back(), {}, parts[0]);
  }
  return total_of(std::move(parts));
}

}  // namespace dynreduce::reference
