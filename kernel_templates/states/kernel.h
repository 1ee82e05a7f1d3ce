// Writes, merges and finishes records, one output at a time. One binary takes all the steps, since
// each is short, and compiling has a high fixed price.
#pragma once

#include "kernel_templates/ops/reducer.h"
#include "kernel_templates/states/record.h"

namespace dynreduce::kernels::states {

/// What records do beyond a Reducer's Results. The State of those is one output's whole record.
template <class Results>
struct Records;

template <class Record, class Out, class IndexOut, Conversion How>
struct Records<Result<Record, Out, IndexOut, How>> {
  using State = typename Record::State;

  DR_FUNCTION static State from(const auto* sources, u64 output, const Origin& origin) {
    using Own = typename Record::Own;
    return Record::template from<Own>(
        static_cast<const typename Own::State*>(sources->values)[output], origin);
  }

  DR_FUNCTION static State merge(State a, State b, bool last_wins) {
    if constexpr (requires { Record::merge(a, b, last_wins); }) {
      return Record::merge(a, b, last_wins);
    } else {
      return Record::merge(a, b);
    }
  }
};

template <class First, class Rest>
struct Records<ResultPair<First, Rest>> {
  using State = typename ResultPair<First, Rest>::State;

  DR_FUNCTION static State from(const auto* sources, u64 output, const Origin& origin) {
    return {Records<First>::from(sources, output, origin),
            Records<Rest>::from(sources + 1, output, origin)};
  }

  DR_FUNCTION static State merge(State a, State b, bool last_wins) {
    return {Records<First>::merge(a.first, b.first, last_wins),
            Records<Rest>::merge(a.rest, b.rest, last_wins)};
  }
};

/// The Index of a Computation is that of a shard's own states. The whole may be larger.
template <class Computation>
struct OfWhole : Computation {
  using Index = u64;
};

template <class Computation>
struct Steps {
  using Whole = Reducer<OfWhole<Computation>>;
  using Results = typename Computation::Results;
  using State = typename Results::State;

  DR_FUNCTION static void take(const typename Whole::Bound& bound, const Geometry& geometry,
                               u64 item) {
    if (geometry.step == Step::gather_headers) {
      const u64* const header = part_of(geometry, item);
      DR_ROLLED for (u64 i = 0; i < geometry.header_words; ++i)
        geometry.target[item * geometry.header_words + i] = header[i];
    } else if (geometry.step == Step::upgrade) {
      upgrade(geometry, item);
    } else if (geometry.step == Step::record) {
      const Totals& totals = geometry.map.totals;
      const Origin origin{{totals.count, totals.backwards != 0, 0}, geometry};
      records_of(geometry)[Whole::place_of(geometry.map, item).offset] =
          Records<Results>::from(bound.destinations, item, origin);
    } else {
      const State state = merged(geometry, item);
      if (geometry.step == Step::merge) {
        records_of(geometry)[item] = state;
      } else {
        Whole::store(state, bound, geometry.map, item);
      }
    }
  }

  DR_FUNCTION static void write_header(const Geometry& geometry, u32 first, u32 step) {
    if (geometry.step == Step::finish || geometry.step == Step::gather_headers) return;
    DR_ROLLED for (u32 i = first; i < geometry.header_words; i += step)
      geometry.target[i] = geometry.header[i];
  }

 private:
  DR_FUNCTION static State* records_of(const Geometry& geometry) {
    return reinterpret_cast<State*>(geometry.target + geometry.header_words);
  }

  DR_FUNCTION static const u64* part_of(const Geometry& geometry, u64 part) {
    if (geometry.part_stride == 0) return geometry.parts[part];
    return geometry.parts[0] + static_cast<i64>(part) * geometry.part_stride;
  }

  DR_FUNCTION static void upgrade(const Geometry& geometry, u64 output) {
    static_assert(sizeof(State) <= 8 * max_record_words);
    const u64* from =
        geometry.parts[0] + geometry.header_words + output * geometry.older_word_count;
    auto* const to = reinterpret_cast<u64*>(records_of(geometry) + output);
    DR_ROLLED for (u32 i = 0; i < sizeof(State) / 8; ++i)
      to[i] = (geometry.older_words[i / 64] >> i % 64 & 1) != 0 ? *from++ : 0;
  }

  DR_FUNCTION static State record_of(const Geometry& geometry, u64 part, u64 output) {
    return reinterpret_cast<const State*>(part_of(geometry, part) + geometry.header_words)[output];
  }

  DR_FUNCTION static State merged(const Geometry& geometry, u64 output) {
    if (geometry.part_count == 0) return Results::identity();
    State state = record_of(geometry, 0, output);
    DR_ROLLED for (u64 part = 1; part < geometry.part_count; ++part) {
      state = Records<Results>::merge(state, record_of(geometry, part, output),
                                      geometry.map.totals.backwards != 0);
    }
    return state;
  }
};

template <class Config>
struct StatesKernel {
  using Geometry = states::Geometry;
  using Bound = typename Config::Reducer::Bound;
  using Work = Steps<typename Config::Reducer::Settings>;

#if DR_GPU
  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry) {
    const u32 threads = platform::block_threads();
    platform::await_earlier_work();
    if (platform::block_index() == 0)
      Work::write_header(geometry, platform::thread_index(), threads);
    DR_ROLLED for (u64 item = u64{platform::block_index()} * threads + platform::thread_index();
                   item < geometry.items; item += u64{platform::grid_blocks()} * threads) {
      Work::take(bound, geometry, item);
    }
  }
#else
  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry, u32 task) {
    if (task == 0) Work::write_header(geometry, 0, 1);
    const u64 first = u64{task} * items_per_task;
    const u64 end = smaller<u64>(first + items_per_task, geometry.items);
    DR_ROLLED for (u64 item = first; item < end; ++item)
      Work::take(bound, geometry, item);
  }
#endif
};

}  // namespace dynreduce::kernels::states
