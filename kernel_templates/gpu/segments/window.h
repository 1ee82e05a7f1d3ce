// One step of the staged kernel. The block copies some rows and segment ends into shared memory,
// and a thread reduces each piece of a segment that lies there, for one lane (runs.h).
#pragma once

#include "kernel_templates/gpu/segments/cuts.h"
#include "kernel_templates/gpu/segments/runs.h"

namespace dynreduce::kernels::gpu::ragged {

/// How far a block is through its chunk.
struct Progress {
  u32 rows;
  u32 ends;
  /// The chunk's row at which the open segment starts.
  u32 open_start;
  /// Which of the two sets of open states is the current one.
  u32 turn;
  /// What the next window should load at most.
  u32 next_rows;
  u32 next_ends;
};

template <class Config>
class Window {
 public:
  using Reducer = typename Config::Reducer;
  using Bound = BindingsWithSegments<typename Reducer::Bound>;
  using Geometry = typename Stage<Config>::Geometry;

  DR_FUNCTION Window(const Bound& bound, const Geometry& geometry, const Chunk& chunk,
                     u64 first_column, const Progress& done)
      : bound_(bound),
        head_(geometry.head),
        chunk_(chunk),
        stage_(geometry),
        first_column_(first_column),
        done_(done) {}

  /// Before the first window.
  DR_FUNCTION void clear_open_states() const {
    if (own_thread() < stage_.lanes())
      open_states(done_.turn)[own_thread()] = Results::identities();
  }

  /// The whole block calls, and leaves through a barrier.
  DR_FUNCTION Progress take() {
    const u32 ends = smaller(chunk_.ends - done_.ends, done_.next_ends);
    const u32 ended = load(done_.next_rows, ends);
    runs().add_up();
    add_pieces(ended);
    const u32 last_end = borders()[ended] - stage_.lead();
    const u32 rows = larger<u32>(borders()[ended + 1], borders()[ended]) - stage_.lead();
    platform::barrier();
    // The next window is likely to resemble this one, and what it loads in vain costs time.
    const StagedGeometry& head = DR_READ_ANEW(head_);
    const auto window_ends = static_cast<u32>(head.window_ends);
    const auto capacity = static_cast<u32>(head.capacity);
    return {done_.rows + rows,
            done_.ends + ended,
            ended > 0 ? done_.rows + last_end : done_.open_start,
            done_.turn ^ 1,
            ended == window_ends
                ? smaller(rows + rows / 8 + 64 + static_cast<u32>(head.alignment), capacity)
                : capacity,
            ended == ends ? window_ends : smaller(ended + ended / 2 + 24, window_ends)};
  }

  /// After the last window.
  DR_FUNCTION void leave_carries() const {
    if ((chunk_.number + 1 == head_.chunks.count) | (own_thread() >= stage_.lanes())) return;
    leave(open_states(done_.turn)[own_thread()], head_.chunks.carries_at, chunk_.number + 1,
          own_thread());
  }

 private:
  using Results = Outlet<Config, Config::vector>;
  using States = typename Results::States;
  static constexpr u32 waves = segment_threads / platform::wave_width;

  /// Loads rows and up to `ends` ends, and returns how many of those lie within the rows.
  DR_FUNCTION u32 load(u32 most_rows, u32 ends) {
    stage_.move_to(chunk_.first + done_.rows, chunk_.rows - done_.rows, most_rows);
    const Runs<Config> own = runs();
    u32 within = 0;
    u32 first = 0;
    DR_ROLLED do {
      const Bound& bound = DR_READ_ANEW(bound_);
      const Axis& axis = DR_READ_ANEW(head_).axis;
      const PendingEnds<staging_loads> pending(bound.segments, axis, chunk_, done_.ends + first,
                                               ends - first);
      if (first == 0) {
        stage_.fill(bound, first_column_);
        own.clear_marks();
      }
      within += pending.store(axis, borders() + first + 1, stage_.position_of(0), stage_.lead(),
                              stage_.rows(), [&](u32 border) { own.mark(border); });
    } while ((first += round_ends) < ends);
    within = summed_over<platform::wave_width>(within);
    if (own_thread() % platform::wave_width == 0)
      notes().ends[own_thread() / platform::wave_width] = within;
    if (own_thread() == 0) {
      borders()[0] = static_cast<u16>(stage_.lead());
      // The rows after the last end can be taken only if the chunk has no further end among them.
      borders()[ends + 1] = static_cast<u16>(done_.ends + ends == chunk_.ends ? stage_.rows() : 0);
      own.mark(stage_.lead());
      own.mark(stage_.rows());
    }
    stage_.await_rows();
    platform::barrier();
    // The last rows take all ends, also those that unchecked offsets put beyond the chunk.
    if (done_.rows + stage_.rows() - stage_.lead() == chunk_.rows) return ends;
    u32 ended = 0;
    DR_UNROLL for (u32 wave = 0; wave < waves; ++wave)
      ended += notes().ends[wave];
    return ended;
  }

  /// The first piece continues the open segment. The one after the last end opens the next.
  DR_FUNCTION void add_pieces(u32 ended) const {
    const u32 strand = stage_.strand_of(own_thread());
    const u32 lane = own_thread() - strand * stage_.lanes();
    const Results results = Results(bound_, head_.places, {first_column_})
                                .moved(chunk_.segment + done_.ends, lane * Config::vector);
    const Runs<Config> own = runs();
    const u32 pieces = strand < stage_.strands() ? ended + 1 : 0;
    DR_ROLLED for (u32 piece = strand; platform::count_in_wave(piece < pieces) != 0;
                   piece += stage_.strands()) {
      const u32 from = borders()[smaller(piece, ended)];
      const u32 to = larger<u32>(borders()[smaller(piece, ended) + 1], from);
      States states = own.states_of(from, to, lane);
      u32 count = to - from;
      if (__builtin_expect((piece == 0) | (piece + 1 >= pieces), 0)) {
        if (piece >= pieces) continue;
        if (piece == 0) states = Results::merge(open_states(done_.turn)[lane], states);
        if (piece == ended) {
          open_states(done_.turn ^ 1)[lane] = states;
          continue;
        }
        if ((done_.ends == 0) & chunk_.has_head) {
          leave(states, DR_READ_ANEW(head_).chunks.heads_at, chunk_.number, lane);
          continue;
        }
        count += done_.rows - done_.open_start;
      }
      results.store(states, piece, {stage_.position_of(to) - count, count});
    }
  }

  DR_FUNCTION void leave(const States& states, u64 at, u64 chunk, u32 lane) const {
    const u64 of_all = first_column_ / Config::vector + lane;
    in_workspace<States>(DR_READ_ANEW(bound_).buffers,
                         at)[of_all * DR_READ_ANEW(head_).chunks.count + chunk] = states;
  }

  [[nodiscard]] DR_FUNCTION Runs<Config> runs() const {
    return {stage_, head_, Reducer::parameters_of(bound_)};
  }
  [[nodiscard]] DR_FUNCTION WindowNotes& notes() const { return stage_.notes(); }
  [[nodiscard]] DR_FUNCTION u16* borders() const {
    return stage_.template in_shared<u16>(sizeof(WindowNotes) + segment_threads * sizeof(States));
  }
  /// What each lane has of the open segment. A window reads one set and writes the other.
  [[nodiscard]] DR_FUNCTION States* open_states(u32 turn) const {
    return stage_.template in_shared<States>(head_.open_states_at) + turn * stage_.lanes();
  }

  const Bound& bound_;
  const StagedGeometry& head_;
  const Chunk& chunk_;
  Stage<Config> stage_;
  u64 first_column_;
  Progress done_;
};

}  // namespace dynreduce::kernels::gpu::ragged
