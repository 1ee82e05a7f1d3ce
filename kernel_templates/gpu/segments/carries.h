// The last launch for segments and lists. It merges the carries of each segment that crosses
// chunks, in a fixed order, and stores its results. A thread has one chunk's carry, and a scan
// joins those of a block. Only a block's first segment can have carries before the block, and all
// its threads gather those.
//
// Blocks of 4, and segments a, b and c:
//
//   carry of chunk   0  1  2  3 | 4  5  6  7
//   belongs to          a  a  b   b  b     c      the second block also reads carry 3
//   stored by              a         b     c      each with the head of that chunk
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/segments/chunks.h"

namespace dynreduce::kernels::gpu::ragged {

/// The chunks of a list have no heads: each one's own state is its carry.
template <class Config, bool HasHeads>
struct CarriesKernel {
  using Geometry = CarriesGeometry;
  using Reducer = typename Config::Reducer;
  using Results = Outlet<Config, Config::vector>;
  using State = typename Results::States;

  DR_FUNCTION static State merge(State a, const State& b) { return Results::merge(a, b); }

  DR_FUNCTION static void run(const typename Reducer::Bound& bound, const Geometry& geometry) {
    const u32 thread = platform::thread_index();
    const u64 chunks = geometry.chunks.count;
    const u64 first_item = block_number() * threads();
    if (first_item >= geometry.items) return;
    const u64 first_chunk = first_item - divide(first_item, geometry.by_chunks) * chunks;
    const u64 item = smaller(first_item + thread, geometry.items - 1);
    const u64 lane = divide(item, geometry.by_chunks);
    const u64 chunk = item - lane * chunks;
    const Cut* const cuts = in_workspace<Cut>(bound.buffers, 0);
    const State* const carries = in_workspace<State>(bound.buffers, geometry.chunks.carries_at);
    platform::await_earlier_work();

    const Cut cut = cuts[chunk];
    const u64 next_segment = cuts[chunk + 1].segment;
    const Cut first_cut = cuts[first_chunk];
    const u64 last_segment = cuts[smaller(first_chunk + threads(), chunks)].segment;
    const bool has_carry = (first_item + thread < geometry.items) & (cut.carries != 0);
    const bool stores = has_carry & has_ended(cut.segment, next_segment);
    State state = Results::identities();
    if (has_carry) state = carries[item];
    State head = Results::identities();
    if (HasHeads && stores)
      head = in_workspace<State>(bound.buffers, geometry.chunks.heads_at)[item];

    if ((first_cut.carries > 1) & has_ended(first_cut.segment, last_segment)) {
      const u64 earlier = first_cut.carries - 1;
      // Most segments have only a few, and those need no loop.
      const State* const first = carries + first_item - earlier;
      State all = Results::identities();
      if (__builtin_expect(earlier > threads(), 0)) {
        all = gathered<3>(first, thread, earlier);
      } else if (thread < earlier) {
        all = first[thread];
      }
      all = merge_in_block<CarriesKernel>(all, static_cast<u32>(smaller<u64>(earlier, threads())));
      if (thread == 0) state = merge(all, state);
      platform::barrier();
    }
    state = scanned(state, has_carry ? static_cast<u32>(smaller<u64>(cut.carries - 1, thread)) : 0);
    if (first_item + thread >= geometry.items) return;
    const Results results(bound, geometry.places,
                          columns_of<Config::vector>(geometry.places, lane));
    Segment segment{cut.start, cut.end - cut.start};
    if constexpr (HasHeads) {
      // Unchecked offsets that fall can give a chunk more ends than its block takes. The surplus
      // segments count as empty, so that every output is written.
      const u64 surplus = cut.segment + geometry.chunks.most_ends;
      state = merge(state, head);
      DR_ROLLED for (u64 number = stores ? cut.segment : surplus; number < next_segment;
                     number = larger(number + 1, surplus)) {
        if (number >= surplus) {
          state = Results::identities();
          segment = {};
        }
        results.store(state, number, segment);
      }
    } else if (stores) {
      results.template store<false>(state, cut.segment, segment);
    }
  }

 private:
  DR_FUNCTION static u32 threads() { return platform::block_threads(); }

  /// A list's tensors are not taken in their order.
  DR_FUNCTION static bool has_ended(u64 segment, u64 later) {
    return HasHeads ? later > segment : later != segment;
  }

  /// A thread's share of `count` states, from `first` on. The loops nest, so that no more than 16
  /// merges follow one another but in the outermost.
  template <int Depth>
  DR_FUNCTION static State gathered(const State* states, u64 first, u64 count) {
    constexpr u32 loads = Config::loads;
    if constexpr (Depth == 0) {
      // As words and with the hints, or AMD's compiler would wait between loads.
      using Words = Pack<u32, sizeof(State) / 4>;
      Words loaded[loads];
      DR_UNROLL for (u32 i = 0; i < loads; ++i)
        loaded[i] =
            reinterpret_cast<const Words*>(states)[smaller<u64>(first + i * threads(), count - 1)];
      State batch[loads];
      DR_UNROLL for (u32 i = 0; i < loads; ++i) {
        batch[i] = platform::bit_cast<State>(DR_IN_ORDER(loaded[i]));
        if (i > 0 && first + i * threads() >= count) batch[i] = Results::identities();
      }
      return merge_batch<CarriesKernel>(batch);
    } else {
      const u64 step = u64{loads * threads()} << 4 * (Depth - 1);
      const u64 end = Depth == 3 ? count : smaller(count, first + 16 * step);
      State state = Results::identities();
      DR_ROLLED for (; first < end; first += step)
        state = merge(state, gathered<Depth - 1>(states, first, count));
      return state;
    }
  }

  struct Farthest {
    DR_FUNCTION static u32 merge(u32 a, u32 b) { return larger(a, b); }
  };

  /// Merges into each thread's state those of the `reach` threads before it.
  DR_FUNCTION static State scanned(State state, u32 reach) {
    const u32 thread = platform::thread_index();
    auto* const shared = reinterpret_cast<u32*>(platform::shared_memory());
    using Words = WordsOf<State>;
    // Most segments have one carry, and then no step is needed.
    u32 farthest = merge_in_wave<Farthest, 8>(reach, platform::wave_width);
    if (thread % platform::wave_width == 0) shared[thread / platform::wave_width] = farthest;
    platform::barrier();
    DR_ROLLED for (u32 wave = 0; wave < threads() / platform::wave_width; ++wave)
      farthest = larger(farthest, shared[wave]);
    if (farthest == 0) return state;
    platform::barrier();
    DR_ROLLED for (u32 distance = 1; distance <= farthest; distance *= 2) {
      // After the first step, it has changed only if the step before reached it.
      if (distance / 2 <= reach) {
        const auto words = platform::bit_cast<Words>(state);
        DR_UNROLL for (u32 i = 0; i < Words::count; ++i)
          shared[i * threads() + thread] = words.at[i];
      }
      platform::barrier();
      if (distance <= reach) {
        Words words;
        DR_UNROLL for (u32 i = 0; i < Words::count; ++i)
          words.at[i] = shared[i * threads() + thread - distance];
        state = merge(platform::bit_cast<State>(words), state);
      }
      platform::barrier();
    }
    return state;
  }
};

template <class Config>
using SegmentCarriesKernel = CarriesKernel<Config, true>;
template <class Config>
using ListCarriesKernel = CarriesKernel<Config, false>;

}  // namespace dynreduce::kernels::gpu::ragged
