#include "api/segment_checks.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "core/errors.hpp"
#include "kernel_templates/segments/geometry.h"

namespace dynreduce {
namespace {

using kernels::segments::Findings;

/// Nothing is bad while this is the number.
constexpr kernels::u64 no_entry = ~kernels::u64{0};

constexpr i64 block_entries = 128;

/// Whether a block of packed entries all lie from 0 to `most`, and none is below its partner in
/// `least`. It tests signs, since not every processor's vectors can compare 64 bits.
template <class Entry>
bool is_sound(const Entry* entries, const Entry* least, i64 most) {
  using Bits = std::make_unsigned_t<Entry>;
  const auto limit = static_cast<Bits>(std::min<i64>(most, std::numeric_limits<Entry>::max()));
  Bits signs = 0;
  for (i64 i = 0; i < block_entries; ++i) {
    const auto entry = static_cast<Bits>(entries[i]);
    signs |= entry | (limit - entry) | (entry - static_cast<Bits>(least[i]));
  }
  return static_cast<Entry>(signs) >= 0;
}

template <class Entry>
kernels::u64 first_bad(const void* data, const Positions& array, i64 most, bool must_rise) {
  const auto* const entries = static_cast<const Entry*>(data);
  for (i64 first = 0; first < array.length; first += block_entries) {
    const i64 end = std::min(first + block_entries, array.length);
    if (array.stride == 1 && first > 0 && end - first == block_entries &&
        is_sound(entries + first, entries + first - (must_rise ? 1 : 0), most))
      continue;
    for (i64 i = first; i < end; ++i) {
      const i64 entry = entries[i * array.stride];
      const i64 least = must_rise && i > 0 ? entries[(i - 1) * array.stride] : 0;
      if (entry < least || entry > most) return i;
    }
  }
  return no_entry;
}

kernels::u64 first_bad_on_host(const void* data, const std::optional<PlacedPositions>& array,
                               i64 most, bool must_rise) {
  if (!array) return no_entry;
  return (array->type == Type::i64 ? first_bad<std::int64_t>
                                   : first_bad<std::int32_t>)(data, *array, most, must_rise);
}

Findings findings_on_gpu(const detail::PlanState& plan, const RaggedInputs& inputs, void* workspace,
                         Stream stream) {
  std::array<Findings, kernels::segments::max_checking_blocks> of_blocks{};
  const std::size_t blocks = plan.schedule.check.value().shape.grid[0];
  plan.launch_check(inputs, workspace, stream);
  plan.engine->device->fetch(stream, of_blocks.data(), workspace, blocks * sizeof(Findings));
  Findings first{no_entry, no_entry};
  for (const Findings& found : std::span(of_blocks).first(blocks))
    first = {std::min(first.offset, found.offset), std::min(first.position, found.position)};
  return first;
}

i64 fetch_entry(Device& device, Stream stream, const void* data, const Positions& array,
                kernels::u64 number) {
  const i64 at = static_cast<i64>(number) * array.stride;
  const auto fetch = [&]<class Entry>(Entry entry) {
    device.fetch(stream, &entry, static_cast<const Entry*>(data) + at, sizeof entry);
    return i64{entry};
  };
  return array.type == Type::i64 ? fetch(std::int64_t{}) : fetch(std::int32_t{});
}

}  // namespace

void check_positions(const detail::PlanState& plan, const RaggedInputs& inputs, void* workspace,
                     Stream stream) {
  const Segmentation& segments = plan.reduction.segments.value();
  Device& device = *plan.engine->device;
  if (!segments.check || device.is_captured(stream)) return;
  const i64 length = plan.reduction.count;
  const auto [offsets, take] = inputs.segments;
  const Findings bad =
      device.info().is_gpu()
          ? findings_on_gpu(plan, inputs, workspace, stream)
          : Findings{first_bad_on_host(offsets, segments.offsets, length, true),
                     first_bad_on_host(take, segments.take, segments.rows - 1, false)};
  if (bad.offset != no_entry) {
    const auto entry = [&](kernels::u64 number) {
      return fetch_entry(device, stream, offsets, segments.offsets.value(), number);
    };
    const i64 offset = entry(bad.offset);
    if (offset < 0 || offset > length) {
      refuse("offsets[{}] is {}; it must be from 0 to {}, the length of {}", bad.offset, offset,
             length, segments.take ? "`take`" : "the reduced axis");
    }
    refuse("offsets[{}] is {}; it must be at least {}, the offset before it", bad.offset, offset,
           entry(bad.offset - 1));
  }
  if (bad.position != no_entry) {
    refuse("take[{}] is {}; it must be from 0 to {}, since the reduced axis has length {}",
           bad.position, fetch_entry(device, stream, take, segments.take.value(), bad.position),
           segments.rows - 1, segments.rows);
  }
}

}  // namespace dynreduce
