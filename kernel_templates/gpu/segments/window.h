// One step of the staged kernel. The block copies some rows and segment ends into shared memory,
// and a thread reduces each piece of a segment that lies there, for one lane (runs.h). Short pieces
// are stored at once. Long ones go on a list, so that a few of them do not hold up every wave.
#pragma once

#include "kernel_templates/gpu/segments/borders.h"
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

  /// The whole block calls, and leaves all but the chunk's last window through a barrier.
  DR_FUNCTION Progress take() {
    const u32 ends = smaller(chunk_.ends - done_.ends, done_.next_ends);
    const u32 ended = load(smaller(done_.next_rows, even_rows()), ends);
    const u32 last_end = larger<u32>(borders()[ended], stage_.lead()) - stage_.lead();
    // With no end, the window takes all its rows, wherever unchecked offsets put the next one.
    const u32 reach = ended == 0 ? stage_.rows() : borders()[ended + 1];
    const u32 rows = larger(reach, stage_.lead() + last_end) - stage_.lead();
    is_last_ = (done_.rows + rows >= chunk_.rows) & (done_.ends + ended >= chunk_.ends);
    take_short_pieces(ended);
    if (!has_short_pieces()) stage_.await_rows(DR_READ_ANEW(bound_), first_column_);
    platform::barrier();
    if (const u32 listed = counts().listed; listed != 0) take_listed_pieces(ended, listed);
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

 private:
  using Results = Outlet<Config, Config::vector>;
  using States = typename Results::States;
  static constexpr u32 sampled_pieces = 128;
  static constexpr bool tries = can_try_shortcut<Reducer>;

  /// Otherwise only the empty pieces count as short, and they need no rows.
  [[nodiscard]] DR_FUNCTION bool has_short_pieces() const {
    return DR_IN_ORDER(chunk_.rows) <
           static_cast<u32>(DR_READ_ANEW(head_).short_mean_rows) * chunk_.ends;
  }

  /// One long piece makes the block add up runs, so it pays to go far to avoid that. If runs are
  /// needed anyway, a rare longer piece would only hold up its wave. Every wave judges by the same
  /// pieces, so the lanes of a piece agree.
  [[nodiscard]] DR_FUNCTION u32 most_short_rows(u32 ended) const {
    if (!has_short_pieces()) return 0;
    const auto sample = [&](u32 first) -> u32 {
      const u16* const border =
          borders() + smaller(first + own_thread() % platform::wave_width, ended);
      return border[1] - border[0];
    };
    u32 longest = 0;
    DR_UNROLL for (u32 first = 0; first < sampled_pieces; first += platform::wave_width)
      longest = larger(longest, sample(first));
    const u32 far = 2 * static_cast<u32>(DR_READ_ANEW(head_).short_mean_rows) + 2;
    if (platform::count_in_wave(longest > far) == 0) return far;
    constexpr u32 near = 2 * few_rows - 1;
    const bool longer_are_rare =
        4 * platform::count_in_wave(sample(0) > near) < platform::wave_width;
    return longer_are_rare ? near : 2 * near + 1;
  }

  /// Of each of the fewest equal windows that hold the rest of the chunk. A small last one would
  /// take nearly as long as the others, and leave the memory idle.
  [[nodiscard]] DR_FUNCTION u32 even_rows() const {
    const StagedGeometry& head = DR_READ_ANEW(head_);
    const u32 below_aligned = static_cast<u32>(head.alignment) - 1;
    const u32 rows =
        chunk_.rows - done_.rows + (static_cast<u32>(chunk_.first + done_.rows) & below_aligned);
    const u32 windows = divide(larger(rows, 1U) - 1, head.by_capacity) + 1;
    const auto each = static_cast<u32>(
        platform::rough_quotient(static_cast<float>(rows), static_cast<float>(windows)));
    return (each | below_aligned) + 1;
  }

  /// Loads rows and `ends` ends, and returns how many of those lie within the rows.
  DR_FUNCTION u32 load(u32 most_rows, u32 ends) {
    stage_.move_to(chunk_.first + done_.rows, chunk_.rows - done_.rows, most_rows);
    const Bound& bound = DR_READ_ANEW(bound_);
    const StagedGeometry& head = DR_READ_ANEW(head_);
    // The one after them bounds the piece that stays open.
    const PendingBorders<most_window_borders / segment_threads> pending(
        bound.segments, head.chunks, head.axis, chunk_, done_.ends, ends + 1);
    stage_.start_filling(bound, first_column_);
    runs().clear_marks();
    platform::add_to_counter(&counts().ends,
                             pending.store(DR_READ_ANEW(bound_).segments, DR_READ_ANEW(head_).axis,
                                           borders() + 1, stage_.position_of(0), stage_.rows()));
    stage_.finish_filling(DR_READ_ANEW(bound_), first_column_);
    if (own_thread() == 0) borders()[0] = static_cast<u16>(stage_.lead());
    if (has_short_pieces()) stage_.await_rows(DR_READ_ANEW(bound_), first_column_);
    platform::barrier();
    if (own_thread() == 0) {
      stage_.notes().counts[done_.turn ^ 1] = {};
      runs().mark(stage_.lead());
      runs().mark(stage_.rows());
    }
    // The last rows take all ends, also those that unchecked offsets put beyond the chunk.
    const bool has_last_rows = done_.rows + stage_.rows() - stage_.lead() == chunk_.rows;
    return has_last_rows ? ends : smaller(counts().ends, ends);
  }

  /// A thread's share of any list of pieces: every `strands()`-th from `first` on, for its lane.
  struct Share {
    DR_FUNCTION explicit Share(const Window& window)
        : first(window.stage_.strand_of(own_thread())),
          lane(own_thread() - first * window.stage_.lanes()),
          results(Results(DR_READ_ANEW(window.bound_), DR_READ_ANEW(window.head_).places,
                          {window.first_column_})
                      .moved(window.chunk_.segment + window.done_.ends, lane * Config::vector)) {
      if (Config::irregular && first >= window.stage_.strands()) first = most_window_borders;
    }

    u32 first;
    u32 lane;
    Results results;
  };

  /// Takes the piece if it is short, and otherwise lists it.
  DR_FUNCTION void sort(u32 piece, const u16* border, u32 lane, u32 most_rows,
                        const auto& take) const {
    const u32 from = border[0];
    // It wraps round where unchecked offsets fall, and such a piece counts as long.
    const u32 rows = border[1] - from;
    if (rows <= most_rows) {
      // The compiler then knows that no finish has to allow for a large count.
      take(from, static_cast<u8>(rows));
    } else if (lane == 0) {
      list()[platform::add_to_counter(&counts().listed, 1)] = static_cast<u16>(piece);
      runs().mark(from);
      runs().mark(from + rows);
    }
  }

  /// The pieces between the first and the last are whole segments, and take the fewest steps.
  DR_FUNCTION void take_short_pieces(u32 ended) const {
    const u32 most_rows = most_short_rows(ended);
    Share share(*this);
    // The first and the last go to the last strands, which have the fewest of the others.
    DR_ROLLED for (u32 edge = stage_.strands() - 1 - share.first; edge <= smaller(ended, 1U);
                   edge += stage_.strands()) {
      const u32 piece = edge * ended;
      sort(piece, borders() + piece, share.lane, most_rows, [&](u32 from, u32 rows) {
        // These are few, so the shortcut is not worth its code.
        deliver(runs().template of_short_piece<false>(from, rows, share.lane), piece, ended, from,
                rows, share);
      });
    }
    const u16* border = borders() + (share.first + 1);
    share.results.advance(share.first + 1);
    DR_ROLLED for (u32 piece = share.first + 1; piece < ended; piece += stage_.strands()) {
      sort(piece, border, share.lane, most_rows, [&](u32 from, u32 rows) {
        const Segment segment{stage_.position_of(from), rows};
        // One test covers all that is rare.
        const States tried = runs().template of_short_piece<tries>(from, rows, share.lane);
        const bool served = has_served<Reducer, tries>(tried);
        if (__builtin_expect(served & share.results.is_plain(tried, rows), 1)) {
          share.results.store_plainly(tried, 0, rows);
        } else {
          share.results.store_fully(
              served ? tried : runs().template of_short_piece<false>(from, rows, share.lane), 0,
              segment);
        }
      });
      border += stage_.strands();
      share.results.advance(stage_.strands());
    }
  }

  /// The whole block calls.
  DR_FUNCTION void take_listed_pieces(u32 ended, u32 listed) const {
    runs().add_up();
    const Share share(*this);
    DR_ROLLED for (u32 entry = share.first; entry < listed; entry += stage_.strands()) {
      const u32 piece = list()[entry];
      const u32 from = larger<u32>(borders()[piece], stage_.lead());
      const u32 to = larger<u32>(borders()[piece + 1], from);
      deliver(runs().of_any_piece(from, to, share.lane), piece, ended, from, to - from, share);
    }
    if (!is_last_) platform::barrier();
  }

  /// The first piece continues the open segment. The one after the last end opens the next, and
  /// in the chunk's last window is its carry.
  DR_FUNCTION void deliver(States states, u32 piece, u32 ended, u32 from, u32 rows,
                           const Share& share) const {
    u32 earlier = 0;
    if (__builtin_expect((piece == 0) | (piece == ended), 0)) {
      if (piece == 0) states = Results::merge(open_states(done_.turn)[share.lane], states);
      if (piece == ended) {
        open_states(done_.turn ^ 1)[share.lane] = states;
        const Chunks& chunks = DR_READ_ANEW(head_).chunks;
        if (is_last_ & (chunk_.number + 1 < chunks.count))
          leave(states, chunks.carries_at, chunk_.number + 1, share.lane);
        return;
      }
      if ((done_.ends == 0) & chunk_.has_head())
        return leave(states, DR_READ_ANEW(head_).chunks.heads_at, chunk_.number, share.lane);
      earlier = done_.rows - done_.open_start;
    }
    share.results.store(states, piece, {stage_.position_of(from) - earlier, earlier + rows});
  }

  DR_FUNCTION void leave(const States& states, u64 at, u64 chunk, u32 lane) const {
    const u64 of_all = first_column_ / Config::vector + lane;
    in_workspace<States>(DR_READ_ANEW(bound_).buffers,
                         at)[of_all * DR_READ_ANEW(head_).chunks.count + chunk] = states;
  }

  [[nodiscard]] DR_FUNCTION Runs<Config> runs() const {
    return {stage_, head_, Reducer::parameters_of(bound_)};
  }
  [[nodiscard]] DR_FUNCTION auto& counts() const { return stage_.notes().counts[done_.turn]; }
  [[nodiscard]] DR_FUNCTION u16* list() const {
    return stage_.template in_shared<u16>(head_.list_at);
  }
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
  bool is_last_ = false;
};

}  // namespace dynreduce::kernels::gpu::ragged
