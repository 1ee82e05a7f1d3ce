#include "general_path/tally.hpp"

#include <cstring>

namespace dynreduce::general_path {
namespace {

constexpr int folded_tile = steps_in_tile * lanes_in_block;
static_assert(batch_values == cascade_radix * folded_tile, "a folded batch fills the lowest level");

std::uint64_t position_in(const Span& span, i64 element, bool backwards) {
  return backwards ? span.end - 1 - element : element - span.begin;
}

}  // namespace

Lanes Tally::lanes_of(int level, std::size_t operation) {
  const int earlier = operation == 0 ? 0 : pass_.operations[0].accumulation.state_bytes;
  return {&states_[level * level_bytes_ + earlier * pass_.lanes], pass_.lanes};
}

void Tally::clear(int level) {
  for (std::size_t i = 0; i < pass_.operations.size(); ++i)
    pass_.operations[i].accumulation.clear(lanes_of(level, i));
}

void Tally::merge(int into, int from, int offset, int count) {
  for (std::size_t i = 0; i < pass_.operations.size(); ++i)
    pass_.operations[i].accumulation.merge(lanes_of(into, i), lanes_of(from, i), offset, count);
}

void Tally::add(int first, const Batch& batch) {
  for (std::size_t i = 0; i < pass_.operations.size(); ++i)
    pass_.operations[i].accumulation.add(lanes_of(0, i), first, batch);
}

void Tally::unpack(std::size_t operation, int first, int count, void* states) {
  pass_.operations[operation].accumulation.unpack(lanes_of(0, operation), first, count, states);
}

void Tally::start(const Span& span) {
  used_lanes_ = pass_.folds ? lanes_in_block : span.outputs;
  used_levels_ = 1;
  carries_ = 0;
  clear(0);
  if (!pass_.has_absences()) return;
  std::fill_n(selected_, pass_.lanes, 0);
  std::fill_n(present_, pass_.lanes, 0);
}

void Tally::carry() {
  i64 digits = ++carries_;
  for (int level = 1; level < pass_.levels; ++level, digits /= cascade_radix) {
    if (level == used_levels_) {
      std::memcpy(lanes_of(used_levels_++, 0).bytes, lanes_of(level - 1, 0).bytes, level_bytes_);
    } else {
      merge(level, level - 1, 0, used_lanes_);
    }
    clear(level - 1);
    if (digits % cascade_radix != 0) return;
  }
}

void Tally::settle() {
  for (int level = 1; level < used_levels_; ++level) merge(0, level, 0, used_lanes_);
}

void Tally::add_folded(Reader& reader, const Span& span, i64 begin, i64 end, Batch& batch) {
  // Whole tiles go first, since they may be read in place. A few are quicker to copy with the rest.
  for (i64 element = begin; element < end;) {
    const i64 left = end - element;
    const auto count =
        static_cast<int>(left < 4 * folded_tile ? left : round_down(left, folded_tile));
    const auto padded = static_cast<int>(round_up(count, folded_tile));
    batch.steps[0] =
        reader.line_to_reduce(span, {element, 0, count, padded}, 0, {selected_, present_});
    batch.blocks = padded / folded_tile;
    batch.is_whole = count == padded && !pass_.has_absences();
    batch.position = position_in(span, element, batch.backwards);
    add(0, batch);
    element += count;
  }
}

void Tally::add_across(Reader& reader, const Span& span, i64 begin, i64 end, Batch& batch) {
  for (i64 element = begin; element < end; element += steps_in_tile) {
    batch.position = position_in(span, element, batch.backwards);
    batch.is_whole = element + steps_in_tile <= end && !pass_.has_absences();
    for (int first = 0; first < span.outputs; first += pass_.line_lanes) {
      const int count = std::min(span.outputs - first, pass_.line_lanes);
      const auto padded = static_cast<int>(round_up(count, lanes_in_block));
      for (int step = 0; step < steps_in_tile; ++step) {
        batch.steps[step] =
            element + step >= end
                ? Reader::empty_line()
                : reader.line_to_reduce(span, {element + step, first, count, padded},
                                        step * room_of_line, {selected_, present_});
      }
      batch.blocks = padded / lanes_in_block;
      add(first, batch);
    }
  }
}

void Tally::reduce(Reader& reader, const Span& span, i64 begin, i64 end, bool backwards) {
  start(span);
  Batch batch;
  batch.folds = pass_.folds;
  batch.backwards = backwards;
  const i64 between_carries = pass_.folds ? batch_values : cascade_radix * steps_in_tile;
  for (i64 element = begin; element < end; element += between_carries) {
    if (element > begin) carry();
    const i64 stop = std::min(element + between_carries, end);
    checkpoints_.before((stop - element) * span.outputs);
    if (pass_.folds) {
      add_folded(reader, span, element, stop, batch);
      const auto is_settled = pass_.operations[0].is_settled;
      if (is_settled != nullptr && is_settled(lanes_of(0, 0))) break;
    } else {
      add_across(reader, span, element, stop, batch);
    }
  }
  settle();
  for (int half = lanes_in_block / 2; half > 0 && pass_.folds; half /= 2) {
    if (half < end - begin) merge(0, 0, half, half);
  }
}

void Tally::save(std::byte* share) const {
  std::memcpy(share, states_, level_bytes_);
  if (!pass_.has_absences()) return;
  const std::size_t count_bytes = pass_.lanes * sizeof selected_[0];
  std::memcpy(share + level_bytes_, selected_, count_bytes);
  std::memcpy(share + level_bytes_ + count_bytes, present_, count_bytes);
}

void Tally::join(const Span& span, const std::byte* shares) {
  start(span);
  used_lanes_ = span.outputs;
  for (i64 split = 0; split < pass_.splits; ++split) {
    const std::byte* const share = shares + split * pass_.share_bytes();
    if (split > 0) carry();
    std::memcpy(states_, share, level_bytes_);
    const auto* const counts = reinterpret_cast<const std::uint64_t*>(share + level_bytes_);
    for (int i = 0; i < span.outputs && pass_.has_absences(); ++i) {
      selected_[i] += counts[i];
      present_[i] += counts[pass_.lanes + i];
    }
  }
  settle();
}

}  // namespace dynreduce::general_path
