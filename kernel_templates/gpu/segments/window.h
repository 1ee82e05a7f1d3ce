// One step of the staged kernel. The block copies some rows and segment ends into shared memory,
// and reduces each piece of a segment that lies there: a short one by one thread (sieve.h), and a
// long one by a small team (levels.h).
#pragma once

#include "kernel_templates/gpu/segments/cuts.h"
#include "kernel_templates/gpu/segments/levels.h"
#include "kernel_templates/gpu/segments/sieve.h"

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
        done_(done),
        parameters_(Reducer::parameters_of(bound)) {}

  /// Before the first window.
  DR_FUNCTION void clear_open_states() const {
    DR_ROLLED for (u32 column = own_thread(); column < stage_.width(); column += segment_threads)
      open_states(done_.turn)[column].at[0] = Reducer::identity();
  }

  /// The whole block calls, and leaves through a barrier.
  DR_FUNCTION Progress take() {
    const u32 ends = smaller(chunk_.ends - done_.ends, done_.next_ends);
    const u32 ended = load(done_.next_rows, ends);
    if (!Config::irregular && ended == 0) {
      add_whole();
    } else {
      add_pieces(ended);
    }
    const u32 last_end = borders()[ended] - stage_.lead();
    const u32 rows = larger<u32>(borders()[ended + 1], borders()[ended]) - stage_.lead();
    platform::barrier();
    // The next window is likely to resemble this one, and what it loads in vain costs time.
    const auto capacity = static_cast<u32>(head_.capacity);
    return {done_.rows + rows,
            done_.ends + ended,
            ended > 0 ? done_.rows + last_end : done_.open_start,
            done_.turn ^ 1,
            ended == window_ends ? smaller(rows + rows / 8 + 64, capacity) : capacity,
            ended == ends ? window_ends : smaller(ended + ended / 2 + 24, window_ends)};
  }

  /// After the last window.
  DR_FUNCTION void leave_carries() const {
    if (chunk_.number + 1 == head_.chunks.count) return;
    DR_ROLLED for (u32 column = own_thread(); column < stage_.width(); column += segment_threads)
      leave(open_states(done_.turn)[column].at[0], head_.chunks.carries_at, chunk_.number + 1,
            column);
  }

 private:
  using State = typename Reducer::State;
  using Node = typename Levels<Config>::Node;
  static constexpr u32 waves = segment_threads / platform::wave_width;

  /// Loads rows and up to `ends` ends, and returns how many of those lie within the rows.
  DR_FUNCTION u32 load(u32 most_rows, u32 ends) {
    stage_.move_to(chunk_.first + done_.rows, chunk_.rows - done_.rows, most_rows);
    const PendingEnds<window_ends / segment_threads> pending(bound_.segments, head_.axis, chunk_,
                                                             done_.ends, ends);
    stage_.fill(bound_, first_column_);
    const u32 within = summed_over<platform::wave_width>(pending.store(
        head_.axis, borders() + 1, stage_.position_of(0), stage_.lead(), stage_.rows()));
    if (own_thread() % platform::wave_width == 0)
      notes().ends[own_thread() / platform::wave_width] = within;
    if (own_thread() == 0) {
      borders()[0] = static_cast<u16>(stage_.lead());
      // The rows after the last end can be taken only if the chunk has no further end among them.
      borders()[ends + 1] = static_cast<u16>(done_.ends + ends == chunk_.ends ? stage_.rows() : 0);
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

  /// A window in which no segment ends needs no levels.
  DR_FUNCTION void add_whole() const {
    State state = Reducer::identity();
    DR_ROLLED for (u32 row = own_thread() * level_radix; row < stage_.rows();
                   row += segment_threads * level_radix) {
      const u32 from = larger(row, stage_.lead());
      const u32 to = smaller(row + level_radix, stage_.rows());
      if (__builtin_expect(from + level_radix == to, 1)) {
        state = stage_.template added<true>(state, row, level_radix, 0, parameters_);
      } else if (from < to) {
        state = stage_.template added<false>(state, from, to - from, 0, parameters_);
      }
    }
    state = merge_in_block<Reducer>(state, segment_threads,
                                    stage_.template in_shared<State>(head_.levels_at));
    if (own_thread() == 0)
      open_states(done_.turn ^ 1)->at[0] = Reducer::merge(open_states(done_.turn)->at[0], state);
  }

  DR_FUNCTION void add_pieces(u32 ended) const {
    const Outlet<Config, 1> outlet(bound_, head_.places, {first_column_});
    Sieve sieve(notes(), ended);
    if (ended * stage_.width() >= segment_threads) sieve.sift();
    if (sieve.has_sifted()) add_short_pieces(sieve, ended, outlet);
    add_listed_pieces(sieve, ended, outlet);
  }

  DR_FUNCTION void add_short_pieces(const Sieve& sieve, u32 ended,
                                    const Outlet<Config, 1>& outlet) const {
    DR_ROLLED for (u32 item = stage_.width() + own_thread(); item < ended * stage_.width();
                   item += segment_threads) {
      const u32 piece = stage_.row_of(item);
      const u32 column = item - piece * stage_.width();
      const u32 from = borders()[piece];
      const u32 to = larger<u32>(borders()[piece + 1], from);
      if (to - from > sieve.short_rows()) continue;
      State state = Reducer::identity();
      DR_ROLLED for (u32 row = from; row < to; row += level_radix)
        state = stage_.template added<false>(state, row, to - row, column, parameters_);
      outlet.store({{state}}, chunk_.segment + done_.ends + piece,
                   {stage_.position_of(from), to - from}, column);
    }
  }

  /// The first piece continues the open segment. The one after the last end opens the next.
  DR_FUNCTION void add_listed_pieces(const Sieve& sieve, u32 ended,
                                     const Outlet<Config, 1>& outlet) const {
    const u32 items = sieve.listed() * stage_.width();
    // Teams of up to 8 are as large as let all items be taken at once.
    const u32 team_bits = 8 * items <= segment_threads   ? 3
                          : 4 * items <= segment_threads ? 2
                          : 2 * items <= segment_threads ? 1
                                                         : 0;
    const u32 team = 1U << team_bits;
    const u32 member = own_thread() & (team - 1);
    Levels<Config> levels(stage_, stage_.template in_shared<Node>(head_.levels_at), team,
                          parameters_);
    if (sieve.needs_levels()) {
      levels.build();
    } else {
      platform::barrier();
    }
    // A team exchanges, so whole waves take each turn.
    const u32 into_wave = own_thread() % platform::wave_width >> team_bits;
    DR_ROLLED for (u32 item = own_thread() >> team_bits; item - into_wave < items;
                   item += segment_threads) {
      const u32 number = stage_.row_of(item);
      const u32 piece = sieve.listed_piece(item < items ? number : 0);
      const u32 column = item - number * stage_.width();
      const u32 from = borders()[piece];
      const u32 to = item < items ? larger<u32>(borders()[piece + 1], from) : from;
      State state = levels.share_of(from, to, column, member);
      DR_ROLLED for (u32 distance = 1; distance < team; distance *= 2)
        state = merged_across<Reducer>(state, distance);
      if ((member != 0) | (item >= items)) continue;

      u32 count = to - from;
      if (__builtin_expect((piece == 0) | (piece == ended), 0)) {
        if (piece == 0) state = Reducer::merge(open_states(done_.turn)[column].at[0], state);
        if (piece == ended) {
          open_states(done_.turn ^ 1)[column].at[0] = state;
          continue;
        }
        if ((done_.ends == 0) & chunk_.has_head) {
          leave(state, head_.chunks.heads_at, chunk_.number, column);
          continue;
        }
        count += done_.rows - done_.open_start;
      }
      outlet.store({{state}}, chunk_.segment + done_.ends + piece,
                   {stage_.position_of(to) - count, count}, column);
    }
  }

  DR_FUNCTION void leave(State state, u64 at, u64 chunk, u32 column) const {
    in_workspace<State>(bound_.buffers, at)[(first_column_ + column) * head_.chunks.count + chunk] =
        state;
  }

  [[nodiscard]] DR_FUNCTION WindowNotes& notes() const {
    return *stage_.template in_shared<WindowNotes>(head_.notes_at);
  }
  [[nodiscard]] DR_FUNCTION u16* borders() const { return notes().borders; }
  /// What each column has of the open segment. A window reads one set and writes the other.
  [[nodiscard]] DR_FUNCTION Node* open_states(u32 turn) const {
    return stage_.template in_shared<Node>(head_.open_states_at) + turn * stage_.width();
  }

  const Bound& bound_;
  const StagedGeometry& head_;
  const Chunk& chunk_;
  Stage<Config> stage_;
  u64 first_column_;
  Progress done_;
  typename Reducer::Parameters parameters_;
};

}  // namespace dynreduce::kernels::gpu::ragged
