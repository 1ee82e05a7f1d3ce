// The last launch for segments and lists. It merges the carries of each segment that crosses
// chunks, in a fixed order, and stores its results. A thread has one chunk's carry, and a scan
// joins those of a block. Only a block's first segment can have carries before the block. All its
// threads gather those, and its first thread stores that segment.
//
// Blocks of 4, and segments a, b and c:
//
//   carry of chunk   0  1  2  3 | 4  5  6  7
//   belongs to          a  a  b   b  b     c      the second block also reads carry 3
//   stored by              a      b        c
#pragma once

#include "kernel_templates/gpu/segments/outlet.h"
#include "kernel_templates/gpu/segments/scan.h"

namespace dynreduce::kernels::gpu::ragged {

/// The compiler works it out where it is made, and loads from it where it is told to.
template <class T>
class Address {
 public:
  DR_FUNCTION explicit Address(const T* pointer)
      : bytes_(pinned(reinterpret_cast<const u8*>(pointer))) {}

  [[nodiscard]] DR_FUNCTION T load(u32 further = 0) const {
    WordsOf<T> words{};
    DR_UNROLL for (u32 at = 0; at < sizeof(T); at += alignof(T))
      load_if<alignof(T)>(true, bytes_ + further * sizeof(T) + at, words.at + at / 4);
    return platform::bit_cast<T>(words);
  }

 private:
  const u8* bytes_;
};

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
    const Results results(bound, geometry.places,
                          columns_of<Config::vector>(geometry.places, lane));
    const Cut* const cuts = in_workspace<Cut>(bound.buffers, 0);
    const State* const carries = in_workspace<State>(bound.buffers, geometry.chunks.carries_at);
    const State* const heads = in_workspace<State>(bound.buffers, geometry.chunks.heads_at);
    const Address<Cut> own_cut(cuts + chunk);
    const Address<Cut> blocks_first_cut(cuts + first_chunk);
    const Address<u64> blocks_last_cut(&cuts[smaller(first_chunk + threads(), chunks)].segment);
    const Address<State> own_carry(carries + item);
    const Address<State> own_head(heads + item);
    const Address<State> earlier_carry(carries +
                                       (larger<u64>(first_item, thread + 1) - (thread + 1)));
#ifdef DR_HAS_PREFETCH
    // A chunk leaves only the states that it has, and the others would come from memory.
    if (thread < (HasHeads ? 2 : 1)) {
      const auto bytes =
          static_cast<u32>(smaller<u64>(geometry.items - first_item, threads()) * sizeof(State));
      if (bytes >= 16)
        platform::prefetch(
            reinterpret_cast<const u8*>((thread == 0 ? carries : heads) + first_item),
            bytes / 16 * 16);
    }
#endif
    platform::await_earlier_work();

    // A trip to memory takes longer than all else here. So there is one, even for what may turn
    // out to be no state at all.
    const Cut cut = own_cut.load();
    const u64 next_segment = own_cut.load(1).segment;
    const Cut first_cut = blocks_first_cut.load();
    const u64 last_segment = blocks_last_cut.load();
    State state = own_carry.load();
    const State head = HasHeads ? own_head.load() : state;
    const State nearby = earlier_carry.load();

    const bool exists = first_item + thread < geometry.items;
    const bool has_carry = exists & (cut.carries != 0);
    const bool ends_here = has_carry & has_ended(cut.segment, next_segment);
    if (!has_carry) state = Results::identities();
    if (HasHeads && ends_here) state = merge(state, head);
    const bool began_before = (first_cut.carries > 1) & (cut.segment == first_cut.segment) &
                              (chunk == first_chunk + thread);
    bool stores = ends_here & !began_before;
    if ((first_cut.carries > 1) & has_ended(first_cut.segment, last_segment)) {
      const u64 earlier = first_cut.carries - 1;
      // Most segments have only a few, and those need no loop.
      State all = thread < earlier ? nearby : Results::identities();
      if (__builtin_expect(earlier > threads(), 0))
        all = gathered<3>(carries + first_item - earlier, thread, earlier);
      all = merge_in_block<CarriesKernel>(began_before ? merge(all, state) : all);
      if (thread == 0) state = all;
      stores |= thread == 0;
      platform::barrier();
    }
    const Scan<Results> scan(in_shared<State>(0), in_shared<i32>(threads() * sizeof(State)));
    const bool continues = has_carry & (cut.carries > 1) & !began_before;
    const i32 link = scan.join(state, continues ? static_cast<i32>(thread - 1) : no_link);
    if (stores) {
      results.template store<HasHeads>(scan.completed(state, link), cut.segment,
                                       {cut.start, cut.end - cut.start});
    }
    if constexpr (HasHeads) {
      // Unchecked offsets that fall can give a chunk more ends than its block takes. The surplus
      // segments count as empty, so that every output is written.
      const u64 end = exists ? next_segment : 0;
      DR_ROLLED for (u64 number = cut.segment + geometry.chunks.most_ends; number < end; ++number)
        results.store_fully(Results::identities(), number, {});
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
};

template <class Config>
using SegmentCarriesKernel = CarriesKernel<Config, true>;
template <class Config>
using ListCarriesKernel = CarriesKernel<Config, false>;

}  // namespace dynreduce::kernels::gpu::ragged
