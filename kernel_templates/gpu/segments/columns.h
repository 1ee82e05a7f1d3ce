// Segments of wide rows, such as features. Lanes lie along the kept axes, with a slot of columns
// each. A block cuts its chunk into strands, as the whole was cut into chunks, and a thread steps
// through one strand. Segments that cross strands are put together in shared memory.
//
// A chunk of rows 0 to 23, in which segments end at 6, 7 and 20, and three strands:
//
//   strand   0                     1        2
//   rows     0-5    6        7     8-15     16-19   20-23
//   piece    head   stored   carry carry    head    carry
//
// Strand 2 then merges two carries into its head, and stores the segment from 7 to 19.
#pragma once

#include "kernel_templates/gpu/segments/batch.h"
#include "kernel_templates/gpu/segments/borders.h"
#include "kernel_templates/gpu/segments/outlet.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
class ColumnsKernel {
 public:
  using Reducer = typename Config::Reducer;
  using Bound = BindingsWithSegments<typename Reducer::Bound>;
  using Geometry = typename Batch<Config>::Geometry;

  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry) {
    const ColumnsGeometry& head = geometry.head;
    if (block_number() >= head.blocks) return;
    const u64 number = divide(block_number(), head.by_panels);
    const u64 panel = block_number() - number * head.panels;
    const u32 strand = divide(platform::thread_index(), head.by_panel_lanes);
    const u64 lane =
        panel * head.panel_lanes + (platform::thread_index() - strand * head.panel_lanes);
    const bool works = (strand < head.strands) & (lane < head.lanes);
    const LaneColumns columns = columns_of<Config::vector>(head.places, works ? lane : 0);
    Batch<Config> batch(bound, geometry, columns.first);
    const Results of_all(bound, head.places, columns);

    const ColumnsKernel kernel(bound, head, number, panel == 0);
    const Results results = of_all.moved(kernel.chunk_.segment);
    kernel.load_borders();
    if (works) kernel.take_strand(strand, batch, results);
    platform::barrier();
    if (works) kernel.join_strands(strand, panel, results);
  }

 private:
  using Results = Outlet<Config, Config::vector>;
  using States = typename Results::States;

  /// Where a strand starts, within the chunk.
  struct StrandCut {
    u32 piece;
    u32 row;
  };

  DR_FUNCTION ColumnsKernel(const Bound& bound, const ColumnsGeometry& head, u64 number,
                            bool records)
      : bound_(bound),
        head_(head),
        chunk_(bound, head.chunks, head.axis, number, records, *in_shared<Notes>(head.notes_at)) {}

  DR_FUNCTION void load_borders() const {
    constexpr u32 loads = 8;
    constexpr u32 round = loads * segment_threads;
    DR_ROLLED for (u32 first = 0; first <= chunk_.ends; first += round) {
      PendingBorders<loads>(bound_.segments, head_.chunks, head_.axis, chunk_, first,
                            smaller(chunk_.ends + 1 - first, round))
          .store(bound_.segments, head_.axis, borders() + first + 1, chunk_.first, chunk_.rows);
    }
    if (platform::thread_index() == 0) borders()[0] = 0;
    platform::barrier();
  }

  /// Where the strand starts and where it ends. One loop seeks both, so their waits overlap.
  using Cuts = Pack<StrandCut, 2>;
  [[nodiscard]] DR_FUNCTION Cuts cuts_of(u32 strand) const {
    const auto end_weight = static_cast<u32>(head_.chunks.end_weight);
    const auto done = [&](u32 side) {
      return (strand + side) * static_cast<u32>(head_.strand_work);
    };
    Cuts cuts{};
    DR_ROLLED for (u32 span = chunk_.ends + 1; span > 1; span -= span / 2) {
      DR_UNROLL for (u32 side = 0; side < 2; ++side) {
        const u32 probe = cuts.at[side].piece + span / 2;
        if (borders()[probe] + probe * end_weight <= done(side)) cuts.at[side].piece = probe;
      }
    }
    DR_UNROLL for (u32 side = 0; side < 2; ++side) {
      StrandCut& cut = cuts.at[side];
      cut.row = smaller<u32>(done(side) - cut.piece * end_weight, borders()[cut.piece + 1]);
    }
    if (strand + 1 == head_.strands) cuts.at[1] = {chunk_.ends, chunk_.rows};
    return cuts;
  }

  /// Stores the segments that begin and end in the strand. Its first piece that ends is its head,
  /// and what follows its last end is its carry.
  DR_FUNCTION void take_strand(u32 strand, Batch<Config>& batch, const Results& results) const {
    const Cuts cuts = cuts_of(strand);
    const StrandCut to = cuts.at[1];
    const u32 head = cuts.at[0].piece;
    strand_pieces()[platform::thread_index()] = {static_cast<u16>(head),
                                                 static_cast<u16>(to.piece)};
    StrandCut from{head, smaller(cuts.at[0].row, to.row)};
    // A piece that the shortcut does not serve is read again. So no state has to be kept for that.
    bool tries = can_try_shortcut<Reducer>;
    DR_ROLLED while (!take_pieces(from, to, head, tries, batch, results))
      tries = false;
  }

  /// Moves `from` on, piece by piece. Returns false at one that the shortcut did not serve.
  DR_FUNCTION bool take_pieces(StrandCut& from, StrandCut to, u32 head, bool tries,
                               Batch<Config>& batch, const Results& results) const {
    const auto parameters = Reducer::parameters_of(bound_);
    const u16* border = borders() + from.piece;
    const auto next_end = [&] { return larger(smaller<u32>(*++border, to.row), from.row); };
    const auto issue_from = [&](u32 first) {
      batch.issue(DR_READ_ANEW(bound_).segments, chunk_.first + first,
                  smaller(first + Config::loads, to.row) - first);
    };
    States states = Results::identities();
    const auto has_failed = [&] {
      return __builtin_expect(!has_served<Reducer, can_try_shortcut<Reducer>>(states) && tries, 0);
    };
    u32 row = from.row;
    u32 end = next_end();
    if (batch.has_shelf) issue_from(row);
    DR_ROLLED do {
      const u32 first = row;
      const u32 stop = first + Config::loads;
      if (!batch.has_shelf) issue_from(first);
      batch.receive();
      if (batch.has_shelf && stop < to.row) issue_from(stop);
      DR_ROLLED while (true) {
        states = batch.added_to(states, tries, chunk_.first + first, row - first,
                                smaller(end, stop) - first, parameters);
        row = smaller(end, stop);
        if ((end > stop) | (from.piece == to.piece)) break;
        const Segment segment{chunk_.first + from.row, end - from.row};
        if (__builtin_expect((from.piece != head) & results.is_plain(states, segment.count) &
                                 has_served<Reducer, can_try_shortcut<Reducer>>(states),
                             1)) {
          results.store_plainly(states, from.piece, segment.count);
        } else if (has_failed()) {
          return false;
        } else if (from.piece == head) {
          heads()[platform::thread_index()] = states;
        } else {
          results.store_fully(states, from.piece, segment);
        }
        states = Results::identities();
        from = {from.piece + 1, end};
        end = next_end();
      }
    } while (row < end);
    carries()[platform::thread_index()] = states;
    return !has_failed();
  }

  /// A strand with a head gathers the carries before it. So does the last, for the chunk's carry.
  DR_FUNCTION void join_strands(u32 strand, u64 panel, const Results& results) const {
    const ColumnsGeometry& head = DR_READ_ANEW(head_);
    const u32 thread = platform::thread_index();
    const auto lanes = static_cast<u32>(head.panel_lanes);
    const auto [piece, next_piece] = strand_pieces()[thread];
    const bool has_head = next_piece > piece;
    const bool leaves_carry =
        (strand + 1 == head.strands) & (chunk_.number + 1 < head.chunks.count);
    if (!has_head & !leaves_carry) return;
    const auto leave = [&](const States& states, u64 at, u64 chunk) {
      // Worked out anew, since a register that kept it would be spilled.
      const u64 lane = panel * lanes + (thread - strand * lanes);
      in_workspace<States>(DR_READ_ANEW(bound_).buffers, at)[lane * head.chunks.count + chunk] =
          states;
    };

    States states = has_head ? heads()[thread] : carries()[thread];
    DR_ROLLED for (u32 earlier = thread; earlier >= lanes;) {
      earlier -= lanes;
      states = Results::merge(carries()[earlier], states);
      if (strand_pieces()[earlier].from != piece) break;
    }
    if (!has_head) return leave(states, head.chunks.carries_at, chunk_.number + 1);
    if (leaves_carry) leave(carries()[thread], head.chunks.carries_at, chunk_.number + 1);
    if ((piece == 0) & chunk_.has_head()) {
      leave(states, head.chunks.heads_at, chunk_.number);
    } else {
      const u32 start = borders()[piece];
      results.store(states, piece,
                    {chunk_.first + start, larger<u32>(borders()[piece + 1], start) - start});
    }
  }

  // These three have an entry for each thread that works.
  [[nodiscard]] DR_FUNCTION States* carries() const { return in_shared<States>(0); }
  [[nodiscard]] DR_FUNCTION States* heads() const { return in_shared<States>(head_.heads_at); }
  [[nodiscard]] DR_FUNCTION StrandPieces* strand_pieces() const {
    return in_shared<StrandPieces>(head_.notes_at + sizeof(Notes));
  }
  /// Of the chunk's pieces, counted from its first row.
  [[nodiscard]] DR_FUNCTION u16* borders() const {
    return reinterpret_cast<u16*>(strand_pieces() + segment_threads);
  }

  const Bound& bound_;
  const ColumnsGeometry& head_;
  Chunk chunk_;
};

}  // namespace dynreduce::kernels::gpu::ragged
