// What a task does with the states of its spans: it finishes them, keeps them for a shard, or maps.
#include <cstring>
#include <variant>

#include "core/transform.hpp"
#include "general_path/outputs.hpp"
#include "general_path/tally.hpp"

namespace dynreduce::general_path {
namespace {

/// It lives on the stack, since a run allocates nothing.
class Task {
 public:
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): the buffers are written before use.
  explicit Task(const Launched& launched)
      : launched_(launched),
        reduction_(launched.reduction),
        pass_(launched.pass),
        reader_(launched),
        tally_(launched.pass) {}

  void take_on(i64 number, i64 split) {
    span_ = span_at(launched_, number);
    const i64 share = round_up(ceil_div(span_.end - span_.begin, pass_.splits), share_unit());
    const i64 begin = std::min(span_.begin + split * share, span_.end);
    const i64 end = std::min(begin + share, span_.end);
    if (launched_.leaves_shares) {
      tally_.reduce(reader_, span_, begin, end, is_backwards());
      return tally_.save(share_at(number, split));
    }
    if (pass_.splits == 1) {
      tally_.reduce(reader_, span_, begin, end, is_backwards());
    } else if (split == 0 || pass_.maps) {
      tally_.join(span_, share_at(number, 0));
    } else {
      return;
    }
    checkpoints_.before(span_.outputs * lanes_in_block);
    for (int first = 0; first < span_.outputs; first += most_finished)
      conclude(first, std::min(most_finished, span_.outputs - first), split == 0);
    if (pass_.maps && !takes_targets(reduction_.computation)) map(begin, end);
  }

 private:
  [[nodiscard]] bool is_backwards() const { return reduction_.ties == Ties::last; }
  [[nodiscard]] i64 share_unit() const { return pass_.folds ? batch_values : steps_in_tile; }
  [[nodiscard]] std::byte* share_at(i64 span, i64 split) const {
    return static_cast<std::byte*>(launched_.workspace) +
           (span * pass_.splits + split) * pass_.share_bytes();
  }
  [[nodiscard]] Offsets offsets_at(int output) const {
    return {span_.value_offset + output * pass_.kept[0].value_stride,
            span_.index_offset + output * pass_.kept[0].index_stride};
  }

  [[nodiscard]] const EmptyValue::value_type* empty_value() const {
    if (!reduction_.list && !reduction_.segments) return nullptr;
    const EmptyValue& given = reduction_.list ? reduction_.list->empty : reduction_.segments->empty;
    return given ? &*given : nullptr;
  }

  void conclude(int first, int count, bool writes_statistics) {
    for (std::size_t i = 0; i < pass_.operations.size(); ++i)
      tally_.unpack(i, first, count, states_[i]);
    if (pass_.maps) return prepare(first, count, writes_statistics);
    std::fill_n(counts_, count, span_.end - span_.begin);
    const bool takes_present = counts_present(pass_.spec);
    for (int i = 0; i < count && pass_.has_absences(); ++i) {
      if (takes_present || tally_.selected(span_, first + i) == 0)
        counts_[i] = tally_.present(span_, first + i);
    }
    reduction_.computation.unfinished ? keep(first, count) : finish(first, count);
  }

  void keep(int first, int count) {
    const Routines& routines = pass_.operations[0];
    const int bytes = routines.accumulation.state_bytes;
    auto* const kept = static_cast<std::byte*>(launched_.outputs[pass_.output].values.data);
    for (int i = 0; i < count; ++i) {
      std::byte* const own = kept + offsets_at(first + i).value * unfinished_bytes(routines);
      std::memcpy(own, &states_[0][i * bytes], bytes);
      std::memcpy(own + unfinished_bytes(routines) - 8, &counts_[i], 8);
    }
  }

  /// Outputs that the caller's number for empty segments fills go apart from the others.
  void finish(int first, int count) {
    const Routines& routines = pass_.operations[0];
    const bool fills = empty_value() != nullptr;
    const auto is_filled = [&](int i) { return fills && tally_.selected(span_, first + i) == 0; };
    for (int begin = 0, end = 0; begin < count; begin = end) {
      end = fills ? begin + 1 : count;
      while (end < count && is_filled(end) == is_filled(begin)) ++end;
      const Targets targets =
          targets_of(pass_.spec, launched_.outputs[pass_.output], offsets_at(first + begin),
                     {pass_.kept[0].value_stride, pass_.kept[0].index_stride});
      const Ending ending{counts_ + begin, is_backwards(), pass_.correction,
                          reduction_.computation.input, reduction_.segments ? span_.begin : 0};
      const void* const states = &states_[0][begin * routines.accumulation.state_bytes];
      if (targets.indices) routines.finish.indices(states, end - begin, ending, *targets.indices);
      if (!targets.values) continue;
      if (is_filled(begin)) {
        fill(end - begin, *targets.values);
      } else {
        routines.finish.values(states, end - begin, ending, *targets.values);
      }
    }
  }

  void fill(int count, const Target& target) const {
    const auto& empty = *empty_value();
    if (const auto* const whole = std::get_if<std::int64_t>(&empty)) {
      is_float(target.type) ? fill_with(static_cast<double>(*whole), count, target)
                            : fill_with(*whole, count, target);
    } else {
      fill_with(*std::get_if<double>(&empty), count, target);
    }
  }

  void prepare(int first, int count, bool writes_statistics) {
    const Computation& computation = reduction_.computation;
    const MapRoutines& routines = pass_.operations[0].map;
    const Reduced reduced{{states_[0], pass_.operations.size() > 1 ? states_[1] : nullptr},
                          count,
                          static_cast<std::uint64_t>(pass_.count),
                          reduction_.setting,
                          targets_,
                          results_};
    const bool has_map = !takes_targets(computation);
    if (has_map) {
      // Lanes beyond the last output compute too, and would crawl through subnormal leftovers.
      if (first == 0 && span_.outputs % lanes_in_block != 0 && !pass_.folds)
        std::memset(factors_, 0, pass_.lanes * most_factor_bytes);
      routines.prepare(reduced, {factors_, pass_.lanes}, first, pass_.folds ? lanes_in_block : 1);
    }
    // A backward function's further outputs have passes of their own.
    if (!writes_statistics || computation.has_summands()) return;
    if (!has_map) load_targets(first, count);
    const auto outputs = launched_.outputs.subspan(has_map ? 1 : 0);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i].values.data == nullptr) continue;
      routines.write_statistic(reduced, static_cast<int>(i),
                               target_at(computation.map->statistics[i], outputs[i].values.data,
                                         offsets_at(first).value, pass_.kept[0].value_stride));
    }
  }

  void load_targets(int first, int count) {
    const Source& logits = pass_.map_sources[0];
    for (int i = 0; i < count; ++i) {
      reader_.load_one(pass_.map_sources[1], span_, first + i, 0, &targets_[i]);
      if (targets_[i] < 0 || targets_[i] >= pass_.count) continue;
      reader_.load_one(logits, span_, first + i, targets_[i], &results_[i * size_of(logits.value)]);
    }
  }

  void map(i64 begin, i64 end) {
    for (i64 element = begin; element < end;) {
      // Whole blocks go first, since they may be read and written in place.
      const i64 left = std::min<i64>(end - element, batch_values);
      const i64 along = left < lanes_in_block ? left : round_down(left, lanes_in_block);
      const auto count = static_cast<int>(pass_.folds ? along : span_.outputs);
      const Stretch stretch{element, 0, count, static_cast<int>(round_up(count, lanes_in_block))};
      void* const in_place = reader_.place_of_results(span_, stretch);
      pass_.operations[0].map.apply({factors_, pass_.lanes}, reader_.line_to_map(span_, stretch),
                                    stretch.padded / lanes_in_block, pass_.folds,
                                    in_place != nullptr ? in_place : results_);
      if (in_place == nullptr) reader_.store(span_, stretch, results_);
      checkpoints_.before(count);
      element += pass_.folds ? count : 1;
    }
  }

  const Launched& launched_;
  const Reduction& reduction_;
  const Pass& pass_;
  Span span_;
  Reader reader_;
  Tally tally_;
  Checkpoints checkpoints_;
  alignas(64) std::byte states_[2][most_finished * most_state_bytes];
  alignas(64) std::byte factors_[room_of_line * most_factor_bytes];
  alignas(64) std::byte results_[batch_values * sizeof(double)];
  std::uint64_t counts_[most_finished];
  std::int64_t targets_[most_finished];
};

static_assert(std::is_trivially_destructible_v<Task>, "an interruption leaves by longjmp");

}  // namespace

void run_task(const void* arguments, std::uint32_t task) {
  const auto& launched = *static_cast<const Launched*>(arguments);
  const Pass& pass = launched.pass;
  const i64 first = task / pass.splits * pass.task_spans;
  Task own(launched);
  for (i64 span = first; span < std::min(first + pass.task_spans, pass.spans); ++span)
    own.take_on(span, task % pass.splits);
}

}  // namespace dynreduce::general_path
