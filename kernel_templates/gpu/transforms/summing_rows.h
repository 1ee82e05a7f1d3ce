// A norm's backward function along rows, with the gradients of its weight and bias. Those are sums
// down the columns. So a block stays for many rows, a thread has the same columns in each, and it
// keeps their sums in registers. At the end the block leaves its share of the sums in the
// workspace, and a plain reduction adds up the shares, in an order that never changes.
//
// 8 rows of 8 floats, and 2 blocks (b) with 2 teams of 2 threads (t):
//
//   rows 0, 4   [ b0 t0: columns 0-3 ][ b0 t1: columns 4-7 ]
//   rows 1, 5   [ b0 t2              ][ b0 t3              ]     t0 + t2 -> b0's share of 0-3
//   rows 2, 6   [ b1 t0              ][ b1 t1              ]
//   rows 3, 7   [ b1 t2              ][ b1 t3              ]
#pragma once

#include "kernel_templates/gpu/combine.h"
#include "kernel_templates/gpu/transforms/worker.h"

namespace dynreduce::kernels::gpu {

/// A team lies within a block, and takes a row in one round. A row is one run, and all have the
/// same weight.
template <class Config>
struct TransformSummingRows {
  using Mapper = typename Config::Mapper;
  using Reducer = typename Config::Reducer;
  using State = typename Reducer::State;
  using Function = typename Mapper::Function;
  using Real = typename Function::Real;
  using Own = Worker<Config, u32, false, true>;
  using Geometry = typename Own::Geometry;
  static constexpr int loads = Config::loads;
  static constexpr int vector = Config::vector;

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry) {
    const MapShape& shape = geometry.shape;
    // A team that is a whole block may have any number of waves.
    Seat seat(shape);
    const u32 full_lanes = seat.lanes;
    seat.lanes = smaller(full_lanes, platform::block_threads());
    seat.outputs = larger(seat.outputs, 1U);
    const auto outputs = static_cast<u32>(shape.outputs);
    const auto worker_at = [&](const auto& place, u32 first_output) {
      return Own(bound, geometry, place, DR_PER_LANE(seat.lanes),
                 first_output + seat.output < outputs ? static_cast<u32>(shape.items) : 0);
    };
    constexpr u32 ahead = Mapper::full_size_arrays | Mapper::steady_arrays;
    const u32 step = platform::grid_blocks() * seat.outputs;
    u32 first_output = platform::block_index() * seat.outputs;
    auto place = locate_output(geometry, first_output + seat.output);

    Real sums[Function::parameters][loads][vector] = {};
    typename Own::Held next{};
    platform::await_earlier_work();
    // On NVIDIA, to wait for one load is to wait for all. A weight that was loaded in the loop
    // would hold it up until the next row had come too.
    worker_at(place, first_output).template load_among<false, ~ahead>(seat.lane, next);
    worker_at(place, first_output).template load_among<true, ahead>(seat.lane, next);
    DR_ROLLED for (u32 turn = 0; first_output < outputs; turn ^= 1) {
      const Own worker = worker_at(place, first_output);
      typename Own::Held held = next;
      // The sums leave room for few threads, too few to hide each other's waits for memory.
      first_output += step;
      place = locate_output(geometry, first_output + seat.output);
      worker_at(place, first_output).template load_among<true, ahead>(seat.lane, next);

      State states[1]{Reducer::identity()};
      worker.add(seat.lane, held, states, Reducer::parameters_of(bound));
      add_to_parameters(held, sums);
      const typename Mapper::Factors factors[1]{Mapper::prepare(
          merged_in_team(states[0], seat, full_lanes, turn), bound, geometry.statistics.totals)};
      worker.map_and_store(seat.lane, held, factors, Mapper::parameters_of(bound), false);
    }

    const u32 length = static_cast<u32>(shape.items) * vector;
    DR_UNROLL for (u32 parameter = 0; parameter < Function::parameters; ++parameter) {
      const u64 share = parameter * platform::grid_blocks() + platform::block_index();
      write_share(sums[parameter], seat, length,
                  static_cast<Real*>(bound.buffers.workspace) + share * length);
    }
  }

 private:
  /// A Meeting would take longer than the row itself. Plain sums need none of its care: exchanges
  /// leave the same bits in every lane. Two tables take turns, so that one barrier is enough.
  /// `full_lanes` is the team's size, rounded up to a power of two.
  DR_FUNCTION static State merged_in_team(State state, const Seat& seat, u32 full_lanes, u32 turn) {
    constexpr u32 wave = platform::wave_width;
    state = merge_in_wave<Reducer, 8>(state, seat.lanes);
    if (seat.lanes <= wave) return state;
    const u32 thread = platform::thread_index();
    const u32 waves = seat.lanes / wave;
    State* const table = reinterpret_cast<State*>(platform::shared_memory()) +
                         turn * (platform::block_threads() / wave);
    if (thread % wave == 0) table[thread / wave] = state;
    platform::barrier();
    const u32 own = thread & (full_lanes / wave - 1);
    state = own < waves ? table[seat.output * waves + own] : Reducer::identity();
    return merge_in_wave<Reducer, 2>(state, full_lanes / wave);
  }

  /// A row beyond the last has only zeros. Columns beyond the last are never written.
  template <class Sums>
  DR_FUNCTION static void add_to_parameters(const typename Own::Held& held, Sums& sums) {
    each_array<Function::parameters>([&]<int Number>() {
      DR_UNROLL for (u32 i = 0; i < loads * vector; ++i) {
        Real& sum = sums[Number][i / vector][i % vector];
        sum = Function::template add_to_parameter<Number>(
            sum, Own::template values_of<true>(held, i / vector, i % vector));
      }
    });
  }

  /// Adds the sums of the block's teams. Shared memory has a row for each.
  DR_FUNCTION static void write_share(const Real (&sums)[loads][vector], const Seat& seat,
                                      u32 length, Real* share) {
    auto* const rows = reinterpret_cast<Real*>(platform::shared_memory());
    platform::barrier();
    DR_UNROLL for (u32 i = 0; i < loads; ++i) {
      const u32 first = (seat.lane + i * seat.lanes) * vector;
      if (first >= length) break;
      DR_UNROLL for (u32 element = 0; element < vector; ++element)
        rows[seat.output * length + first + element] = sums[i][element];
    }
    platform::barrier();
    DR_ROLLED for (u32 column = platform::thread_index(); column < length;
                   column += platform::block_threads()) {
      Real sum = 0;
      for (u32 team = 0; team < seat.outputs; ++team) sum += rows[team * length + column];
      share[column] = sum;
    }
  }
};

}  // namespace dynreduce::kernels::gpu
