// Where a thread leaves its first rounds until it maps them: a place of its own in shared memory.
// That spares a second read, and with it room in the cache for the rounds that do need one.
#pragma once

#include "kernel_templates/gpu/transforms/worker.h"

namespace dynreduce::kernels::gpu {

/// Own is a Worker.
template <class Own>
class Shelf {
  using Mapper = typename Own::Mapper;

 public:
  /// A bit for each array that it holds. The others are small, and are read again.
  static constexpr u32 arrays = Mapper::large_reduced_arrays;

  DR_FUNCTION explicit Shelf(const MapShape& shape)
      : rounds_(DR_PER_LANE(static_cast<u32>(shape.shelved_rounds))),
        offset_(DR_PER_LANE(static_cast<u32>(shape.shelf_offset))),
        threads_(DR_PER_LANE(platform::block_threads())) {}

  [[nodiscard]] DR_FUNCTION bool has(u32 round) const { return round < rounds_; }

  DR_FUNCTION void put(u32 round, typename Own::Held& held) const {
    each_slot(round, held, [](u8* place, const auto& slot) { slot.to_shared(place); });
  }

  DR_FUNCTION void take(u32 round, typename Own::Held& held) const {
    each_slot(round, held, []<class Loaded>(const u8* place, Loaded& slot) {
      slot = Loaded::from_shared(place);
    });
  }

 private:
  /// The shelf has a part for each array. In it, a wave's slots of one load lie side by side.
  template <class Visit>
  DR_FUNCTION void each_slot(u32 round, typename Own::Held& held, const Visit& visit) const {
    round = DR_IN_ORDER(round);
    u8* part = platform::shared_memory() + offset_;
    each_array<Mapper::arrays>([&]<int J>() {
      if constexpr ((arrays >> J & 1) != 0) {
        using Element = typename Mapper::template ElementOf<J>;
        constexpr u32 slot_bytes = Own::vector * sizeof(Element);
        // With these constant steps, the accesses need no arithmetic.
        constexpr u32 wave = platform::wave_width;
        const u32 in_wave = platform::thread_index() % wave;
        const u32 place = (round * threads_ + platform::thread_index() - in_wave) * Own::loads;
        u8* const first = part + (place + in_wave) * slot_bytes;
        DR_UNROLL for (u32 i = 0; i < Own::loads; ++i)
          visit(first + i * wave * slot_bytes, of_array<J>(held).at[i]);
        part += rounds_ * Own::loads * threads_ * slot_bytes;
      }
    });
  }

  u32 rounds_;
  u32 offset_;
  u32 threads_;
};

}  // namespace dynreduce::kernels::gpu
