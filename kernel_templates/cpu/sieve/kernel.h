// For an operation whose result follows from one element, or from a count. Other kernels widen each
// element and hand it to the operation. This one compares elements as they lie, up to 64 at a time,
// and hands over only the one that is left. It stops where the rest cannot change the result.
//
// `any` of one long row in 4 splits, on two threads:
//
//   split      0         1          2         3
//   elements   0 0 0 0   0 1 0 0    0 0 1 0   0 0 0 0
//              read      settles    may be    skipped      the merge ends at split 1, so how far
//                                   read                   the threads got changes nothing
#pragma once

#include "kernel_templates/cpu/checkpoints.h"
#include "kernel_templates/cpu/sieve/columns.h"
#include "kernel_templates/cpu/sieve/runs.h"

namespace dynreduce::kernels::cpu {

/// A piece of a run. It is the same for every output.
struct Piece {
  i64 run;
  i64 number;
  /// The pieces of its split that follow it.
  i64 left;
  u64 offset;
  i64 length;
  u64 position;

  DR_FUNCTION static Piece first_of(const SieveGeometry& geometry, i64 split) {
    const i64 first = split * geometry.split_pieces;
    const i64 run = split == 0 ? 0 : first / geometry.run_pieces;
    return at(geometry, run, first - run * geometry.run_pieces,
              smaller(geometry.split_pieces, geometry.pieces - first) - 1);
  }

  [[nodiscard]] DR_FUNCTION Piece next(const SieveGeometry& geometry) const {
    const bool ends_run = number + 1 == geometry.run_pieces;
    return at(geometry, ends_run ? run + 1 : run, ends_run ? 0 : number + 1, left - 1);
  }

 private:
  DR_FUNCTION static Piece at(const SieveGeometry& geometry, i64 run, i64 number, i64 left) {
    const Place<u64> place = locate(geometry.runs, static_cast<u64>(run));
    const i64 done = number * geometry.piece_length;
    return {run,
            number,
            left,
            place.offset + done * geometry.run_stride,
            number + 1 == geometry.run_pieces ? geometry.run_length - done : geometry.piece_length,
            geometry.first_position + place.tag + done * geometry.run_position_stride};
  }
};

template <class Config>
class SieveKernel {
 public:
  using Geometry = SieveGeometry;
  using Reducer = typename Config::Reducer;
  using Bound = typename Reducer::Bound;

  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry, u32 task) {
    if (geometry.step == SieveStep::rows) {
      const i64 first = task * geometry.task_items;
      sift_rows(bound, geometry, first, smaller(first + geometry.task_items, geometry.items), 0);
    } else if (geometry.step == SieveStep::reset) {
      progress_of(bound) = {};
    } else if (geometry.step == SieveStep::split_rows) {
      sift_claimed_splits(bound, geometry);
    } else if constexpr (!Own::locates && !Own::counts) {
      sift_columns(bound, geometry, task);
    }
  }

 private:
  using Own = SieveOf<Reducer>;
  using Lane = typename Own::Lane;
  using State = typename Reducer::State;
  static_assert(sizeof(Sifted<State>) <= most_sifted_bytes, "the planner assumes this size");

  DR_FUNCTION static Progress& progress_of(const Bound& bound) {
    return *static_cast<Progress*>(bound.buffers.workspace);
  }

  DR_FUNCTION static Sifted<State>* splits_of(const Bound& bound, const Geometry& geometry,
                                              i64 output) {
    return reinterpret_cast<Sifted<State>*>(&progress_of(bound) + 1) +
           output * geometry.partials.splits;
  }

  DR_FUNCTION static const Lane* start_of(const Bound& bound, const Geometry& geometry,
                                          i64 output) {
    return static_cast<const Lane*>(bound.buffers.input) + geometry.start +
           locate(geometry.kept, static_cast<u64>(output)).offset;
  }

  DR_SHARED static void sift_rows(const Bound& bound, const Geometry& geometry, i64 first_output,
                                  i64 end_output, i64 split) {
    const RunSieve<Reducer> sieve(geometry);
    const Piece first_piece = Piece::first_of(geometry, split);
    const bool stops_early = geometry.stops_early != 0;
    Checkpoints checkpoints;
    DR_ROLLED for (i64 output = first_output; output < end_output; ++output) {
      const Lane* const start = start_of(bound, geometry, output);
      Sifted<State> sifted{Reducer::identity(), false};
      for (Piece piece = first_piece;; piece = piece.next(geometry)) {
        sifted = sieve.add(sifted.state, start + piece.offset, piece.length, piece.position);
        sifted.settled &= stops_early;
        checkpoints.before(piece.length);
        if (sifted.settled || piece.left == 0) break;
      }
      if (geometry.step == SieveStep::rows) [[likely]] {
        Reducer::store(sifted.state, bound, geometry.map, output);
      } else {
        splits_of(bound, geometry, output)[split] = sifted;
      }
    }
  }

  /// Splits are claimed in order, so all those before one that settles its output get done.
  DR_FUNCTION static void sift_claimed_splits(const Bound& bound, const Geometry& geometry) {
    Progress& progress = progress_of(bound);
    const i64 splits = geometry.partials.splits;
    const i64 all = geometry.outputs * splits;
    Checkpoints checkpoints;
    i64 finished = 0;
    DR_ROLLED while (true) {
      const i64 claim = __atomic_fetch_add(&progress.claimed, 1, __ATOMIC_RELAXED);
      if (claim >= all) break;
      const i64 output = claim / splits;
      sift_rows(bound, geometry, output, output + 1, claim % splits);
      ++finished;
      if (splits_of(bound, geometry, output)[claim % splits].settled) {
        finished += skip_to(progress, (output + 1) * splits);
      } else {
        checkpoints.before(geometry.split_pieces * geometry.piece_length);
      }
    }
    if (finished > 0 && __atomic_add_fetch(&progress.finished, finished, __ATOMIC_ACQ_REL) == all)
      merge_splits(bound, geometry);
  }

  /// Claims all splits before this one, and returns how many were left.
  DR_FUNCTION static i64 skip_to(Progress& progress, i64 next) {
    i64 claimed = __atomic_load_n(&progress.claimed, __ATOMIC_RELAXED);
    DR_ROLLED while (claimed < next) {
      if (__atomic_compare_exchange_n(&progress.claimed, &claimed, next, true, __ATOMIC_RELAXED,
                                      __ATOMIC_RELAXED))
        return next - claimed;
    }
    return 0;
  }

  DR_FUNCTION static void merge_splits(const Bound& bound, const Geometry& geometry) {
    DR_ROLLED for (i64 output = 0; output < geometry.outputs; ++output) {
      const Sifted<State>* const splits = splits_of(bound, geometry, output);
      State state = splits[0].state;
      DR_ROLLED for (i64 next = 1; next < geometry.partials.splits && !splits[next - 1].settled;
                     ++next)
        state = Reducer::merge(state, splits[next].state);
      Reducer::store(state, bound, geometry.map, output);
    }
  }

  DR_SHARED static void sift_columns(const Bound& bound, const Geometry& geometry, u32 task) {
    const auto splits = static_cast<u32>(geometry.partials.splits);
    const i64 first_strip = task / splits * geometry.task_items;
    const i64 end_strip = smaller(first_strip + geometry.task_items, geometry.items);
    i64 line = first_strip / geometry.line_strips;
    i64 within = first_strip % geometry.line_strips;
    const Piece first_piece = Piece::first_of(geometry, task % splits);
    Checkpoints checkpoints;
    DR_ROLLED for (i64 number = first_strip; number < end_strip; ++number) {
      const i64 done = within * geometry.strip_outputs;
      const i64 first_output = line * geometry.line_outputs + done;
      const bool is_last = ++within == geometry.line_strips;
      const i64 outputs = is_last ? geometry.line_outputs - done : geometry.strip_outputs;
      Strip<Reducer> strip(outputs);
      const Lane* const start = start_of(bound, geometry, first_output);
      for (Piece piece = first_piece;; piece = piece.next(geometry)) {
        checkpoints.before(piece.length * outputs);
        strip.add(start + piece.offset, piece.length, geometry);
        if (piece.left == 0) break;
      }
      strip.write(bound, geometry, first_output, task % splits);
      line += is_last ? 1 : 0;
      within = is_last ? 0 : within;
    }
  }
};

}  // namespace dynreduce::kernels::cpu
