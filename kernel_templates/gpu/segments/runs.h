// Lets one thread reduce a piece of a segment in a few steps, whatever its length. A short piece is
// taken as it lies. For the long ones, the window's rows form tiles, and a tile with one of their
// borders in it is marked. The block first adds up each run of unmarked tiles, a strand of tiles
// for each thread. A piece is then one run, and some rows of the marked tiles at its two ends.
//
// Tiles of 4 rows, strands of 3 tiles, and borders at 0, 2, 5 and 29:
//
//   tile     0   1   2    3   4   5    6   7
//   marked   x   x                         x
//   strand   0            1            2
//   run              8 ...................27
//
// The piece from 5 to 28 is the rows 5 to 7, the run, and row 28.
#pragma once

#include "kernel_templates/gpu/segments/outlet.h"
#include "kernel_templates/gpu/segments/scan.h"
#include "kernel_templates/gpu/segments/stage.h"

namespace dynreduce::kernels::gpu::ragged {

template <class Config>
class Runs {
 public:
  using Reducer = typename Config::Reducer;
  using Results = Outlet<Config, Config::vector>;
  using States = typename Results::States;

  DR_FUNCTION Runs(const Stage<Config>& stage, const StagedGeometry& head,
                   typename Reducer::Parameters parameters)
      : stage_(stage),
        marks_(stage.template pinned_at<u8>(head.marks_at)),
        runs_(stage.template pinned_at<States>(head.runs_at)),
        parameters_(parameters) {}

  /// For the borders of long pieces, and for the window's first row and its end. A barrier must
  /// follow.
  DR_FUNCTION void mark(u32 border) const { platform::raise_flag(marks_ + border / tile_rows); }

  /// The whole block calls. A barrier must follow.
  DR_FUNCTION void clear_marks() const {
    DR_ROLLED for (u32 at = own_thread() * 16; at <= stage_.rows() / tile_rows;
                   at += segment_threads * 16)
      *reinterpret_cast<Pack<u32, 4>*>(marks_ + at) = {};
  }

  /// The whole block calls, and leaves through a barrier.
  DR_FUNCTION void add_up() const {
    const u32 strand = stage_.strand_of(own_thread());
    const u32 lane = own_thread() - strand * stage_.lanes();
    const u32 last = stage_.rows() / tile_rows;
    // An odd length spreads the strands over the banks of shared memory.
    const u32 length = (stage_.per_strand(last) + 1) | 1;
    const u32 tile = stage_.lead() / tile_rows + strand * length;
    const u32 end = smaller(tile + length, last + 1);
    const bool continues = (strand > 0) & (tile < end) && marks_[tile - 1] == 0;
    const i32 earlier = continues ? static_cast<i32>(own_thread() - stage_.lanes()) : no_link;

    Strand own = add_strand(tile, end, lane);
    const Scan<Results> scan(stage_.template in_shared<States>(parts_at), links());
    scan.join(own.states, own.first_marked < 0 ? no_link : earlier);
    if ((own.first_marked < 0) & (earlier != no_link)) {
      const u32 marked = own.first_marked + marked_bonus;
      States& run = run_before(marked, lane);
      run = scan.completed(marked == tile ? Results::identities() : run, earlier);
    }
    platform::barrier();
  }

  /// Of so many of a lane's rows, from `from` on.
  template <bool Tries>
  [[nodiscard]] DR_FUNCTION States of_short_piece(u32 from, u32 rows, u32 lane) const {
    States states = Results::identities();
    DR_ROLLED for (auto left = static_cast<i32>(rows); left > 0;
                   left -= few_rows, from += few_rows) {
      Tiles<few_rows> tiles;
      stage_.template read<0, few_rows, false>(tiles, from, lane,
                                               [&](i32 place) { return place < left; });
      states = with<Tries>(states, tiles, smaller<u32>(left, few_rows));
    }
    return states;
  }

  /// Of a lane's rows from `from` up to `to`, which are marked, once the runs are added up.
  [[nodiscard]] DR_FUNCTION States of_any_piece(u32 from, u32 to, u32 lane) const {
    if (from == to) return Results::identities();
    const States states = piece<tries>(from, to, lane);
    if (__builtin_expect(has_served<Reducer, tries>(states), 1)) return states;
    return piece<false>(from, to, lane);
  }

 private:
  static constexpr u32 tile_rows = Config::loads;
  static constexpr bool tries = can_try_shortcut<Reducer>;
  static constexpr i32 marked_bonus = 1 << 16;
  static constexpr u32 parts_at = sizeof(WindowNotes);

  /// One for each of a lane's columns.
  template <u32 Rows>
  using Tiles = CountedTile<typename Reducer::template TileOf<Rows>, true>[Config::vector];

  struct Strand {
    /// Of the tiles after its last marked one.
    States states;
    /// The least of its tiles' numbers, where a mark takes marked_bonus off. That needs no choice,
    /// which takes twice as long as arithmetic.
    i32 first_marked;
  };

  /// Keeps the runs that end within the strand, as far as they lie in it.
  [[nodiscard]] DR_FUNCTION Strand add_strand(u32 tile, u32 end, u32 lane) const {
    // A cheap tile takes less time than a branch does. But a user's text must see no stale rows.
    constexpr bool skips_marked =
        sizeof(typename Reducer::State) > 8 || Config::tracks_positions || Reducer::has_user_text;
    Strand strand{Results::identities(), 0};
    // A run that ends at once lies in the tiles of the strand before, which may still be reading
    // them.
    u32 mark_before = 1;
    DR_ROLLED for (; tile < end; ++tile) {
      const u32 mark = marks_[tile];
      Tiles<tile_rows> tiles;
      stage_.template read_whole<tile_rows>(tiles, tile * tile_rows, lane);
      const States before = strand.states;
      if (mark > mark_before) run_before(tile, lane) = before;
      if (!skips_marked || mark == 0) strand.states = with<tries>(before, tiles, tile_rows);
      if (mark != 0) strand.states = Results::identities();
      if (__builtin_expect(!has_served<Reducer, tries>(strand.states), 0))
        strand.states = with<false>(before, tiles, tile_rows);
      strand.first_marked = smaller<i32>(strand.first_marked, tile - mark * marked_bonus);
      mark_before = mark;
    }
    return strand;
  }

  template <bool Tries>
  [[nodiscard]] DR_FUNCTION States piece(u32 from, u32 to, u32 lane) const {
    States states = Results::identities();
    const u32 skipped = from % tile_rows;
    const u32 last = to / tile_rows;
    const u32 loose = smaller(to - from, tile_rows - skipped + to % tile_rows);
    // Only unchecked offsets that fall can put a mark within a piece.
    if (loose < to - from && marks_[last - 1] == 0) states = run_before(last, lane);
    // The piece's first row goes into the first place, where operations can rely on it. That place
    // is free, unless the row lies there anyway.
    const u32 wanted = ((1U << loose) - 2) << skipped;
    const auto wants = [&](u32 place) { return (wanted >> place & 1) != 0; };
    Tiles<2 * tile_rows - 1> tiles;
    stage_.template read<0, tile_rows, true>(tiles, from - skipped, lane, wants);
    stage_.template read<tile_rows, tile_rows, true>(tiles, last * tile_rows, lane, wants);
    stage_.template read<0, 1, false>(tiles, from, lane, wants);
    return with<Tries>(states, tiles, loose);
  }

  /// So many of the tiles' rows are the piece's own.
  template <bool Tries>
  [[nodiscard]] DR_FUNCTION States with(States states, auto& tiles, u32 rows) const {
    DR_UNROLL for (int i = 0; i < Config::vector; ++i)
      tiles[i].present_count = Reducer::padded ? tiles[i].size : rows;
    return added<Reducer, Tries>(
        states, [&](int i) -> const auto& { return tiles[i]; }, parameters_);
  }

  [[nodiscard]] DR_FUNCTION i32* links() const { return stage_.notes().links; }

  /// If it fits, it takes the place of the run's last tile, which nothing reads again. Otherwise
  /// two neighbouring tiles share a place, since they cannot both end a run.
  [[nodiscard]] DR_FUNCTION States& run_before(u32 tile, u32 lane) const {
    if constexpr (runs_fit_in_tiles(sizeof(States), tile_rows * sizeof(typename Reducer::Element),
                                    Config::irregular))
      return *reinterpret_cast<States*>(stage_.template address_of<0>((tile - 1) * tile_rows, 0));
    return runs_[tile / 2 * stage_.lanes() + lane];
  }

  const Stage<Config>& stage_;
  u8* marks_;
  States* runs_;
  typename Reducer::Parameters parameters_;
};

}  // namespace dynreduce::kernels::gpu::ragged
