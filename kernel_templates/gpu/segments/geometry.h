// The geometry arguments of the GPU's kernels for segments and lists. The host includes this too.
//
// A row is the elements at one position along the reduced axis, and a column is one place along
// all the kept axes. A chunk is an equal share of the rows and segment ends together (cuts.h).
#pragma once

#include "kernel_templates/common/geometry.h"
#include "kernel_templates/segments/geometry.h"

namespace dynreduce::kernels::gpu::ragged {

using segments::Axis;
using segments::Finishing;
using KeptWalk = Walk<segments::max_kept_axes>;

/// The threads of a block that takes a chunk. As a constant, it saves most arithmetic on addresses.
inline constexpr u32 segment_threads = 128;

/// The segment that is open where a chunk starts. The workspace begins with one for each chunk, and
/// one for the end.
struct alignas(16) Cut {
  u64 segment;
  /// How many carries of it there are up to and including this chunk's.
  u64 carries;
  /// The whole of it.
  u64 start;
  u64 end;
};

/// What so many blocks ask the cache for. Their parts lie `step` bytes apart.
struct Prefetch {
  u64 blocks;
  /// Both are multiples of 16.
  u64 step;
  u64 bytes;
};

/// About as many as a large GPU has processors.
inline constexpr u32 staggered_blocks = 128;

struct Chunks {
  u64 count;
  /// The work of a chunk, in rows, and what one segment's end counts for.
  u64 work;
  Divisor by_work;
  u64 end_weight;
  /// Only unchecked offsets that fall can put more ends into a chunk.
  u64 most_ends;
  /// The first step of a search for a cut probes every 2^search_shift-th offset.
  u64 search_shift;
  /// The bytes from one offset to the next. It is 0 if there are none, or if no u32 holds it.
  u64 offset_step;
  /// All offsets, so that only the first step of a search waits for memory.
  Prefetch offsets_prefetch;
  /// Where they are too many for that, only every 2^prefetch_shift-th, which the first steps may
  /// probe. It is 0 otherwise.
  u64 prefetch_shift;
  /// A further piece of the input after each step. That keeps the memory busy, and its queues
  /// short.
  Prefetch input_prefetch;
  /// So many follow the last step, where they hold up no probe.
  u64 last_pieces;
  /// In cycles: how much later each group of staggered_blocks starts to load than the one before.
  u64 stagger;
  /// In bytes, into the workspace. Each has a pack of states for every lane and chunk, chunks
  /// fastest. A chunk's carry is what the chunk before it had of its first segment. Its head is
  /// what it has of that segment itself, if that ends in it.
  u64 carries_at;
  u64 heads_at;
};

/// What a block's threads tell each other through shared memory.
struct alignas(16) Notes {
  /// Where its chunk starts and where it ends.
  struct {
    u64 segment;
    u64 position;
    /// The segment's rows before that position.
    u64 into;
    /// The offset that ends it, unclamped.
    i64 end;
  } cuts[2];
};

/// A block stores borders in groups of so many, and needs room for whole groups.
inline constexpr u32 border_group = 2 * segment_threads;

/// Where results are stored.
struct Places {
  /// That of the reduced axis.
  u64 length;
  /// From one segment to the next.
  i64 value_stride;
  i64 index_stride;
  /// Not 0 if a lane's columns have neighbouring values, a whole number of lanes from the first.
  u64 packs;
  /// A shorter segment's results need more than a store. It is 1 where empty ones are filled, and
  /// all ones where a lane's values are not neighbours.
  u64 least_plain_count;
  Finishing finishing;
  /// The columns of the innermost kept axis and its lanes, if those do not divide it. Otherwise 0.
  u64 uneven_columns;
  u64 uneven_lanes;
  Divisor by_uneven_lanes;
  /// From a column to the offsets of its value and its index.
  KeptWalk columns;
};

struct ArrayGeometry {
  /// From the caller's pointer to the lowest element, and from that to the highest.
  i64 origin;
  u64 extent;
  i64 row_stride;
  /// Not 0 if the kernel can read it by slots. Each kernel says what that takes.
  u64 by_slots;
  /// Of a row's copy in the staged kernel. Worked out there, it would be so anew for each row.
  u64 staged_row_bytes;
  KeptWalk columns;
};

/// The staged kernel copies rows from a multiple of this on, so that slots are aligned in both
/// memories.
inline constexpr u32 row_alignment = 16;
/// The loads that a thread of it issues at a time, where it cannot copy past the registers.
inline constexpr u32 staging_loads = 8;
/// The most borders of a window, beside its start.
inline constexpr u32 most_window_borders = 16 * segment_threads;

/// Whether a run's state can take the place of a tile (runs.h). Among several columns it would have
/// to be spread over rows, whose stores meet in the same banks.
constexpr bool runs_fit_in_tiles(u64 state_bytes, u64 tile_bytes, bool has_columns) {
  return !has_columns && state_bytes <= tile_bytes;
}

/// Its shared memory starts with these. A pack of states for each thread follows, and then the
/// borders of the window's pieces, in rows of the stage.
struct WindowNotes : Notes {
  /// A window counts its ends and its long pieces in one of these, and clears the other for the
  /// next.
  struct alignas(8) {
    u32 ends;
    u32 listed;
  } counts[2];
  i32 links[segment_threads];
};

struct StagedGeometry {
  Chunks chunks;
  Axis axis;
  u64 blocks;
  Divisor by_chunks;
  /// The columns that one block takes.
  u64 width;
  Divisor by_width;
  /// The threads that share those, and how many such groups a block has.
  Divisor by_lanes;
  u64 strands;
  Divisor by_strands;
  /// The most rows of a window, and those to load for the first.
  u64 capacity;
  u64 first_rows;
  Divisor by_capacity;
  u64 window_ends;
  /// Below this mean length of a chunk's segments, short pieces are taken as they lie. It is
  /// below 127, since the length of such a piece must fit in a byte.
  u64 short_mean_rows;
  /// A power of two, and at least row_alignment. Windows start at its multiples.
  u64 alignment;
  /// In bytes, into shared memory. The list is that of the long pieces. Each array has room for
  /// row_alignment more rows.
  u64 list_at;
  u64 marks_at;
  u64 runs_at;
  u64 open_states_at;
  u64 arrays_at;
  Places places;
};

/// The rows of a tile where segments are short.
inline constexpr u32 few_rows = 4;
/// The most rows that the columns kernel adds as one tile.
inline constexpr u32 most_tile_rows = 8;

/// The pieces of a chunk that are open where a strand starts, and where it ends.
struct alignas(4) StrandPieces {
  u16 from;
  u16 to;
};

struct ColumnsGeometry {
  Chunks chunks;
  Axis axis;
  u64 blocks;
  /// Of a whole row.
  u64 lanes;
  /// A block takes one panel of a chunk: so many neighbouring lanes.
  u64 panel_lanes;
  Divisor by_panel_lanes;
  u64 panels;
  Divisor by_panels;
  /// The parts into which it cuts the chunk, and the work of each.
  u64 strands;
  u64 strand_work;
  /// In bytes, into shared memory. It has the strands' carries, their heads, any shelf (batch.h),
  /// the notes, each thread's StrandPieces, and the chunk's borders.
  u64 heads_at;
  u64 shelf_at;
  u64 notes_at;
  Places places;
};

template <class Head, int Arrays>
struct WithArrays {
  Head head;
  ArrayGeometry arrays[Arrays];
};

struct CarriesGeometry {
  Chunks chunks;
  /// Lanes times chunks.
  u64 items;
  Divisor by_chunks;
  Places places;
};

/// Tensors of a list that have the same lengths and strides. It is one word, since in a list of
/// many shapes the size of a group decides the number of launches. It ends where the next starts.
struct TensorGroup {
  /// Both count within the launch.
  u64 first_chunk : 32;
  u64 first_tensor : 12;
  /// The elements in the last chunk of each tensor.
  u64 last_elements : 20;
};

struct ListGeometry {
  u64 blocks;
  u64 groups;
  /// Into the table.
  u64 walks_at;
  u64 chunk_elements;
  /// Of the whole list.
  u64 chunks_before;
  u64 chunks;
  u64 elements;
  u64 carries_at;
  /// Not 0 if each tensor is a segment. Its tag is then its number, and otherwise the number of
  /// elements before it.
  u64 each;
  u64 has_tags;
  u64 backwards;
};

/// The words of a list's table. It fills what is left of the 4096 bytes of a kernel's arguments,
/// but for those that AMD's launches add. It has, in this order:
/// - the groups, and one more that ends the last;
/// - each tensor's address, and its tag where there are tags;
/// - unless the tensors are runs: from `walks_at`, the place in the table of each group's Walk, and
///   then as much of those as their axes need.
constexpr u64 table_words(u64 bindings_bytes) {
  return (4096 - 32 - bindings_bytes - sizeof(ListGeometry)) / 8;
}

}  // namespace dynreduce::kernels::gpu::ragged
