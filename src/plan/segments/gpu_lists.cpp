// A list's tensors, as many in one launch as its arguments can name.
#include <algorithm>
#include <array>
#include <numeric>
#include <tuple>

#include "core/type_table.hpp"
#include "kernel_templates/common/arguments.h"
#include "plan/segments/geometry.hpp"
#include "plan/segments/gpu_chunks.hpp"
#include "plan/walks.hpp"

namespace dynreduce::segments {
namespace {

constexpr Family list_family{
    .name = "list", .header = "gpu/segments/list.h", .kernel = "gpu::ragged::ListKernel"};

/// A thread takes at least one round of any variant, and at most so many tiles.
constexpr i64 list_chunk_unit = 4096;
constexpr i64 most_list_chunk = gpu::max_threads * gpu::max_chain * 4;

Variant list_variant(const Computation& computation, const DeviceInfo& device, bool wide,
                     Type stored, bool is_run) {
  const gpu::Demands demands(computation, device, wide);
  const i64 vector = is_run ? gpu::slot_bytes / static_cast<i64>(size_of(stored)) : 1;
  const i64 loads =
      is_run ? std::clamp<i64>(gpu::most_round_elements(demands) / vector, vector < 4 ? 2 : 1, 4)
             : 8;
  Variant variant{.family = &list_family,
                  .loads = static_cast<int>(loads),
                  .vector = static_cast<int>(vector),
                  .irregular = !is_run,
                  .wide = wide};
  if (stored != computation.input) variant.stored = stored;
  return gpu::with_register_limit(variant, demands, (is_run ? 4 * loads : 6 * loads) + 16, 2);
}

/// Tensors with the same key can share a group, and those with the same first two parts a launch.
auto key_of(const ListedTensor& tensor) {
  return std::tuple<Type, bool, i64, const std::vector<ListedTensor::Axis>&>(
      tensor.type, tensor.is_run(), -tensor.count, tensor.axes);
}

/// As much of a Walk as the axes need.
std::vector<std::uint64_t> walk_words(const ListedTensor& tensor) {
  if (tensor.is_run()) return {};
  std::vector<Axis> axes;
  axes.reserve(tensor.axes.size());
  for (const auto [length, stride] : tensor.axes) axes.push_back({length, stride});
  using Walk = kernels::Walk<gpu::general_axes>;
  std::vector<std::uint64_t> words = words_of(walk_over<gpu::general_axes>(axes, true));
  words.resize(words.size() - (gpu::general_axes - axes.size()) * sizeof(Walk::OuterAxis) / 8);
  return words;
}

/// The arguments of one launch, while they are being filled.
class Table {
 public:
  Table(const Computation& computation, const ragged::ListGeometry& head, i64 most_chunks)
      : head_(head),
        most_chunks_(most_chunks),
        capacity_(ragged::table_words(
            sizeof(kernels::Buffers) +
            computation.operations.size() *
                (sizeof(kernels::Destination) + computation.parameter_slots() * sizeof(double)))) {}

  /// Returns false if the tensor needs another launch.
  bool add(const ListedTensor& tensor, std::uint32_t number, i64 chunks) {
    const bool joins = last_ != nullptr && key_of(*last_) == key_of(tensor);
    if (last_ != nullptr && (last_->type != tensor.type || last_->is_run() != tensor.is_run()))
      return false;
    const std::vector<std::uint64_t> walk =
        joins ? std::vector<std::uint64_t>() : walk_words(tensor);
    const std::size_t for_group = joins ? 0 : 1 + (tensor.is_run() ? 0 : 1 + walk.size());
    const std::size_t needed = words_used() + for_group + entry_words();
    if (last_ != nullptr && (needed > capacity_ || chunks_ + chunks > most_chunks_)) return false;
    if (!joins) {
      start_group(gpu::field(tensor.count) - gpu::field(chunks - 1) * head_.chunk_elements);
      if (!tensor.is_run()) walk_starts_.push_back(walks_.size());
      walks_.insert(walks_.end(), walk.begin(), walk.end());
    }
    if (tensor.count > 0)
      addresses_.push_back({static_cast<std::uint32_t>(entries_.size()), number});
    entries_.push_back(gpu::field(tensor.origin * static_cast<i64>(size_of(tensor.type))));
    if (head_.has_tags != 0)
      entries_.push_back(head_.each != 0 ? number : gpu::field(tensor.elements_before));
    chunks_ += chunks;
    last_ = &tensor;
    return true;
  }

  /// It leaves the table empty, and ready for the chunks that follow.
  Launch take_launch(const Request& request, bool wide) {
    const Computation& computation = request.reduction.computation;
    const DeviceInfo& device = request.device;
    head_.blocks = gpu::field(chunks_);
    head_.groups = groups_.size();
    start_group(0);
    head_.walks_at = groups_.size() + entries_.size();
    Launch launch{{list_variant(computation, device, wide, last_->type, last_->is_run()),
                   computation, device.target},
                  shape_of_blocks(chunks_, gpu::max_threads, device),
                  words_of(head_)};
    launch.shape.shared_bytes = static_cast<std::uint32_t>(gpu::max_threads / device.wave_width *
                                                           state_bytes(computation, wide));
    std::vector<std::uint64_t>& words = launch.geometry;
    const std::size_t head_words = words.size();
    for (const ragged::TensorGroup& group : groups_) append_geometry(words, group);
    for (const auto [word, tensor] : addresses_)
      launch.addresses.push_back({static_cast<std::uint32_t>(words.size() + word), tensor});
    words.insert(words.end(), entries_.begin(), entries_.end());
    for (const std::size_t start : walk_starts_)
      words.push_back(head_.walks_at + walk_starts_.size() + start);
    words.insert(words.end(), walks_.begin(), walks_.end());
    words.resize(head_words + capacity_);

    head_.chunks_before += gpu::field(std::exchange(chunks_, 0));
    groups_.clear();
    entries_.clear();
    walk_starts_.clear();
    walks_.clear();
    addresses_.clear();
    last_ = nullptr;
    return launch;
  }

 private:
  [[nodiscard]] std::size_t entry_words() const { return 1 + head_.has_tags; }

  /// With the group that will end the last.
  [[nodiscard]] std::size_t words_used() const {
    return groups_.size() + 1 + entries_.size() + walk_starts_.size() + walks_.size();
  }

  void start_group(std::uint64_t last_elements) {
    static_assert(most_list_chunk < 1 << 20 && ragged::table_words(0) < 1 << 12,
                  "the fields of a TensorGroup must hold these");
    groups_.push_back({.first_chunk = gpu::field(chunks_),
                       .first_tensor = entries_.size() / entry_words(),
                       .last_elements = last_elements});
  }

  ragged::ListGeometry head_;
  i64 most_chunks_;
  std::size_t capacity_;
  // The parts of the table. Until the launch is taken, an offset counts within its own part.
  std::vector<ragged::TensorGroup> groups_;
  std::vector<std::uint64_t> entries_;
  std::vector<std::size_t> walk_starts_;
  std::vector<std::uint64_t> walks_;
  std::vector<TensorAddress> addresses_;
  i64 chunks_ = 0;
  const ListedTensor* last_ = nullptr;
};

class ListSolver final : public Solver {
 public:
  [[nodiscard]] std::string_view name() const override { return "list"; }

  [[nodiscard]] Offer offer(const Request& request) const override {
    const Reduction& reduction = request.reduction;
    const Computation& computation = reduction.computation;
    // Enough chunks for the last blocks to finish together, and no more, since each is merged.
    const i64 share = reduction.list->elements / (16 * i64{request.device.processors});
    const i64 least = std::max<i64>(
        list_chunk_unit, 4 * list_chunk_unit / static_cast<i64>(size_of(computation.input)));
    const i64 usual =
        std::clamp(power_of_two_below(std::max<i64>(share, 1)), least, most_list_chunk);
    Offer offer;
    for (const bool wide : widths_for(request, reduction.count > max_narrow_index)) {
      if (wide && !computation.tracks_positions() && !offer.choices.empty()) break;
      const Variant variant =
          list_variant(computation, request.device, wide && computation.tracks_positions(),
                       computation.input, true);
      for (const i64 depth : {usual, usual / 2, usual * 2, i64{64}}) {
        if (depth > most_list_chunk) continue;
        offer.choices.push_back(
            {.variant = variant,
             .threads = gpu::max_threads,
             .depth = depth,
             .estimated_us = streaming_us(request) * (depth == usual ? 1 : 1.1)});
        if (!request.search.both_widths) break;
      }
    }
    return offer;
  }

  [[nodiscard]] Schedule schedule(const Request& request, const Choice& choice) const override {
    const Reduction& reduction = request.reduction;
    const Computation& computation = reduction.computation;
    const TensorList& list = *reduction.list;
    const bool wide = choice.variant.wide;
    const auto chunks_of = [&](const ListedTensor& tensor) {
      return std::max<i64>(ceil_div(tensor.count, choice.depth), 1);
    };
    std::vector<std::uint32_t> order;
    i64 chunk_count = 0;
    for (std::uint32_t i = 0; i < list.tensors.size(); ++i) {
      if (list.tensors[i].count == 0 && !list.each) continue;
      order.push_back(i);
      chunk_count += chunks_of(list.tensors[i]);
    }
    std::ranges::stable_sort(order, {}, [&](std::uint32_t i) { return key_of(list.tensors[i]); });

    Schedule schedule;
    const ragged::Chunks chunks = place_chunks(schedule, std::max<i64>(chunk_count, 1),
                                               state_bytes(computation, wide), false);
    Table table(computation,
                {.blocks = 0,
                 .groups = 0,
                 .walks_at = 0,
                 .chunk_elements = gpu::field(choice.depth),
                 .chunks_before = 0,
                 .chunks = chunks.count,
                 .elements = gpu::field(list.elements),
                 .carries_at = chunks.carries_at,
                 .each = list.each,
                 .has_tags = list.each || computation.tracks_positions(),
                 .backwards = reduction.ties == Ties::last},
                request.device.max_blocks);
    // A list of no elements still needs a chunk, whose state is the identity.
    ListedTensor nothing;
    nothing.type = computation.input;
    if (order.empty()) table.add(nothing, 0, 1);
    for (const std::uint32_t i : order) {
      const ListedTensor& tensor = list.tensors[i];
      while (!table.add(tensor, i, chunks_of(tensor)))
        schedule.launches.push_back(table.take_launch(request, wide));
    }
    schedule.launches.push_back(table.take_launch(request, wide));

    schedule.launches.push_back(
        carries_launch(request, choice.variant, chunks, places_of(reduction, {}, 1), 1, 1));
    return schedule;
  }

  [[nodiscard]] std::vector<Variant> variants(const Computation& computation,
                                              const DeviceInfo& device) const override {
    std::vector<Variant> all;
    for (const bool wide : {false, computation.tracks_positions()}) {
      all.push_back(carries_variant(computation, device, wide, 1));
      for (const Type stored : all_types) {
        if (!widens_to(stored, computation.input)) continue;
        for (const bool is_run : {true, false})
          all.push_back(list_variant(computation, device, wide, stored, is_run));
      }
    }
    return all;
  }
};

}  // namespace
}  // namespace dynreduce::segments

std::span<const dynreduce::Solver* const> dynreduce::gpu_list_solvers() {
  static const segments::ListSolver solver;
  static const std::array<const Solver*, 1> solvers{&solver};
  return solvers;
}
