#include "general_path/reader.hpp"

#include <cstring>

#include "core/type_table.hpp"

namespace dynreduce::general_path {
namespace {

template <class Value, int Count = batch_values>
constexpr std::array<Value, Count> line_with(Value value) {
  std::array<Value, Count> line{};
  std::fill_n(line.begin(), batch_values, value);
  return line;
}

/// Ones and then zeros, so that it has the flags of a line with any number of elements.
const std::int32_t* flags_of_first(int count) {
  alignas(64) static constexpr auto flags = line_with<std::int32_t, 2 * batch_values>(1);
  return &flags[batch_values - count];
}

template <class Real>
const void* neutral_line(Neutral neutral) {
  alignas(64) static constexpr std::array lines{line_with<Real>(0), line_with<Real>(-0.0),
                                                line_with<Real>(1)};
  return lines[static_cast<int>(neutral) - 1].data();
}

/// A look-up that the compiler inlines.
i64 bytes_in(Type type) {
  static constexpr auto table = [] {
    std::array<i64, all_types.size()> bytes{};
    for (const Type each : all_types)
      bytes[static_cast<std::size_t>(each)] = static_cast<i64>(type_row(each).bytes);
    return bytes;
  }();
  return table[static_cast<std::size_t>(type)];
}

std::byte* advanced(const void* pointer, i64 elements, Type type) {
  return static_cast<std::byte*>(const_cast<void*>(pointer)) + elements * bytes_in(type);
}

/// Unchecked entries may be anything, so it is held within its axis.
i64 entry_at(const void* data, const Positions& array, i64 number, i64 most) {
  const i64 at = number * array.stride;
  const i64 entry = array.type == Type::i64 ? static_cast<const std::int64_t*>(data)[at]
                                            : static_cast<const std::int32_t*>(data)[at];
  return std::clamp<i64>(entry, 0, most);
}

/// Takes the innermost digit off a counter. Most are within their axis, and a division is slow.
i64 take_digit(i64& counter, i64 length) {
  // An empty axis has only the counter 0.
  if (counter < length || length == 0) return std::exchange(counter, 0);
  return std::exchange(counter, counter / length) % length;
}

Stretch without_first(Stretch stretch, int count) {
  stretch.element += count;
  stretch.count -= count;
  return stretch;
}

}  // namespace

Span span_at(const Launched& launched, i64 number) {
  const Pass& pass = launched.pass;
  Span span{.end = pass.count};
  const auto move = [&](const LogicalAxis& axis, i64 steps, bool moves_arrays) {
    for (std::size_t i = 0; i < span.offsets.size() && moves_arrays; ++i)
      span.offsets[i] += steps * axis.strides[i];
    span.value_offset += steps * axis.value_stride;
    span.index_offset += steps * axis.index_stride;
  };
  const i64 first = take_digit(number, pass.line_spans) * pass.span_outputs();
  span.outputs = static_cast<int>(std::min<i64>(pass.span_outputs(), pass.kept[0].length - first));
  move(pass.kept[0], first, true);
  for (const LogicalAxis& axis : std::span(pass.kept).subspan(1))
    move(axis, take_digit(number, axis.length), true);
  move(pass.groups, number, false);

  const Reduction& reduction = launched.reduction;
  if (reduction.segments && reduction.segments->offsets) {
    const auto border = [&](i64 segment) {
      return entry_at(launched.ragged.segments.offsets, *reduction.segments->offsets, segment,
                      pass.count);
    };
    span.begin = border(number);
    span.end = std::max(span.begin, border(number + 1));
  } else if (reduction.list && reduction.list->each) {
    span.begin = reduction.list->tensors[number].elements_before;
    span.end = span.begin + reduction.list->tensors[number].count;
  }
  return span;
}

Reader::Run Reader::run_in_list(const Stretch& stretch) const {
  const std::vector<ListedTensor>& tensors = launched_.reduction.list->tensors;
  const auto tensor =
      std::ranges::upper_bound(tensors, stretch.element, {}, &ListedTensor::elements_before) - 1;
  i64 counter = stretch.element - tensor->elements_before;
  i64 count = std::min<i64>(stretch.count, tensor->count - counter);
  i64 offset = tensor->origin + (tensor->is_run() ? counter : 0);
  for (const auto& axis : tensor->axes) {
    const i64 digit = take_digit(counter, axis.length);
    if (&axis == tensor->axes.data()) count = std::min(count, axis.length - digit);
    offset += digit * axis.stride;
  }
  const void* const data = launched_.ragged.tensors[tensor - tensors.begin()].data;
  return {advanced(data, offset, tensor->type), tensor->is_run() ? 1 : tensor->axes[0].stride,
          static_cast<int>(count), tensor->type};
}

Reader::Run Reader::run_of(std::size_t array, const Span& span, const Stretch& stretch) const {
  const Reduction& reduction = launched_.reduction;
  if (reduction.list) return run_in_list(stretch);
  const LogicalAxis& inner = pass_.reduced[0];
  i64 counter = stretch.element;
  i64 digit = take_digit(counter, inner.length);
  i64 run = inner.length - digit;
  if (array == 0 && reduction.computation.takes) {
    const Segmentation& segments = *reduction.segments;
    digit = entry_at(launched_.ragged.segments.take, *segments.take, digit, segments.rows - 1);
    run = 1;
  }
  const i64 lane_stride = pass_.kept[0].strides[array];
  i64 offset = span.offsets[array] + stretch.output * lane_stride + digit * inner.strides[array];
  for (const LogicalAxis& axis : std::span(pass_.reduced).subspan(1))
    offset += take_digit(counter, axis.length) * axis.strides[array];

  const Computation& computation = reduction.computation;
  const bool is_result = array == computation.arrays();
  const Type type = is_result ? computation.map->output : computation.type_of_array(array);
  std::byte* const first = advanced(
      is_result ? launched_.outputs[0].values.data : launched_.arrays[array], offset, type);
  if (!pass_.folds) return {first, lane_stride, stretch.count, type};
  return {first, inner.strides[array], static_cast<int>(std::min<i64>(run, stretch.count)), type};
}

const void* Reader::values_of(const Source& source, const Span& span, const Stretch& stretch,
                              void* buffer) const {
  if (!source.array) {
    return source.value == Type::f32 ? neutral_line<float>(source.neutral)
                                     : neutral_line<double>(source.neutral);
  }
  for (int done = 0; done < stretch.count;) {
    const Run run = run_of(*source.array, span, without_first(stretch, done));
    if (run.type == source.value && run.stride == 1 && run.count == stretch.padded)
      return run.first;
    const Loader load =
        run.type == source.stored ? source.load : loader_of(run.type, source.value, pass_.has_avx2);
    load(advanced(buffer, done, source.value), run.first, run.stride, run.count);
    done += run.count;
  }
  if (stretch.count < stretch.padded) {
    std::memset(advanced(buffer, stretch.count, source.value), 0,
                (stretch.padded - stretch.count) * bytes_in(source.value));
  }
  return buffer;
}

Line Reader::line_of(const Sources& sources, const Span& span, const Stretch& stretch, int room) {
  Line line{};
  for (int slot = 0; slot < slot_count && sources[slot].is_used(); ++slot)
    line.values[slot] = values_of(sources[slot], span, stretch, buffer_of(slot, room));
  line.present = flags_of_first(stretch.count);
  if (!pass_.mask.array) return line;
  std::int32_t* const flags = &flags_[room];
  line.present = static_cast<const std::int32_t*>(values_of(pass_.mask, span, stretch, flags));
  if (pass_.mask_is_inverted) {
    invert_flags(flags, stretch.padded / lanes_in_block);
    std::fill(flags + stretch.count, flags + stretch.padded, 0);
  }
  return line;
}

Line Reader::line_to_map(const Span& span, const Stretch& stretch) {
  return line_of(pass_.map_sources, span, stretch, 0);
}

Line Reader::line_to_reduce(const Span& span, const Stretch& stretch, int room, Counts counts) {
  Line line = line_of(pass_.sources, span, stretch, room);
  if (!pass_.has_absences()) return line;
  const int blocks = stretch.padded / lanes_in_block;
  std::int32_t* const flags = &flags_[room];
  if (pass_.mask.array) {
    count_flags(counts.selected + stretch.output, flags, blocks, pass_.folds);
  } else {
    std::copy_n(std::exchange(line.present, flags), stretch.padded, flags);
  }
  for (const int slot : {0, weights_slot}) {
    if (pass_.omits_nans[slot])
      omit_nans(flags, line.values[slot], pass_.sources[slot].value, blocks);
  }
  if (pass_.omits_nans[0]) count_flags(counts.present + stretch.output, flags, blocks, pass_.folds);
  for (const int slot : {0, weights_slot}) {
    if (!pass_.sources[slot].array) continue;
    void* const buffer = buffer_of(slot, room);
    zero_absent(buffer, std::exchange(line.values[slot], buffer), pass_.sources[slot].value, flags,
                blocks);
  }
  return line;
}

Line Reader::empty_line() {
  Line line{{}, flags_of_first(0)};
  std::ranges::fill(line.values, neutral_line<double>(Neutral::zero));
  return line;
}

void Reader::store(const Span& span, const Stretch& stretch, const void* results) const {
  const Computation& computation = launched_.reduction.computation;
  for (int done = 0; done < stretch.count;) {
    const Run run = run_of(computation.arrays(), span, without_first(stretch, done));
    pass_.store(run.first, run.stride, advanced(results, done, computation.map->real), run.count);
    done += run.count;
  }
}

void* Reader::place_of_results(const Span& span, const Stretch& stretch) const {
  const Computation& computation = launched_.reduction.computation;
  // That mode gives every NaN the same bits as it stores.
  if (computation.reproducible || computation.map->output != computation.map->real) return nullptr;
  const Run run = run_of(computation.arrays(), span, stretch);
  return run.stride == 1 && run.count == stretch.padded ? run.first : nullptr;
}

void Reader::load_one(const Source& source, const Span& span, int output, i64 element,
                      void* to) const {
  source.load(to, run_of(*source.array, span, {element, output, 1, 1}).first, 0, 1);
}

}  // namespace dynreduce::general_path
