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

/// Where a chunk starts. The workspace begins with one for each chunk, and one for the end.
struct alignas(16) Cut {
  /// The first that has not ended before the chunk.
  u64 segment;
  u64 position;
  /// How many carries of that segment there are up to and including this chunk's.
  u64 carries;
  u64 unused;
  /// The whole of that segment.
  u64 start;
  u64 end;
};

struct Chunks {
  u64 count;
  /// The most that one has.
  u64 rows;
  u64 ends;
  /// In bytes, into the workspace. Each has a pack of states for every lane and chunk, chunks
  /// fastest. A chunk's carry is what the chunk before it had of its first segment. Its head is
  /// what it has of that segment itself, if that ends in it.
  u64 carries_at;
  u64 heads_at;
};

/// The start of the input, which the first blocks ask for while the cuts are still being found.
struct Prefetch {
  u64 blocks;
  /// A multiple of 16.
  u64 block_bytes;
};

struct CutsGeometry {
  Axis axis;
  u64 cuts;
  /// The work of a chunk, in rows, and what one segment's end counts for.
  u64 work;
  u64 end_weight;
  /// A cut that is no further into a segment moves back to its start.
  u64 snap;
  /// Threads that search for one cut together: 8 or 32.
  u64 searchers;
  /// From so many segments on, each of them takes four probes in a step.
  u64 shared_span;
};

/// Where results are stored.
struct Places {
  /// That of the reduced axis.
  u64 length;
  /// From one segment to the next.
  i64 value_stride;
  i64 index_stride;
  /// Not 0 if a lane's columns have neighbouring values, a whole number of lanes from the first.
  u64 packs;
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
  KeptWalk columns;
};

/// Rows that the staged kernel adds as one tile, and states that it merges into one of the next
/// level. A level of at most `top_level` states has none above it.
inline constexpr u32 level_radix = 8;
inline constexpr u32 top_level = 16;
/// It stages rows from a multiple of this on, so that slots are aligned in both memories.
inline constexpr u32 row_alignment = 16;

struct StagedGeometry {
  Prefetch prefetch;
  Chunks chunks;
  Axis axis;
  u64 blocks;
  Divisor by_chunks;
  /// The columns that one block takes.
  u64 width;
  Divisor by_width;
  /// The rows for which shared memory has room.
  u64 capacity;
  /// In bytes, into shared memory, which starts with the arrays.
  u64 levels_at;
  u64 borders_at;
  Places places;
};

struct ColumnsGeometry {
  Prefetch prefetch;
  Chunks chunks;
  Axis axis;
  /// Threads side by side in one chunk.
  u64 lanes;
  Divisor by_lanes;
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

/// Tensors of a list that have the same lengths and strides.
struct TensorGroup {
  u64 elements;
  /// Within the launch.
  u32 first_chunk;
  u32 chunks_per_tensor;
  /// Into the table: each tensor's address, and its tag where there are tags.
  u32 tensors_at;
  /// Into the table: as much of a Walk as their axes need.
  u32 walk_at;
};

struct ListGeometry {
  u64 blocks;
  u64 groups;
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

/// The words of a list's table, which starts with the groups. It fills what is left of the 4096
/// bytes of a kernel's arguments, but for those that AMD's launches add.
constexpr u64 table_words(u64 bindings_bytes) {
  return (4096 - 32 - bindings_bytes - sizeof(ListGeometry)) / 8;
}

}  // namespace dynreduce::kernels::gpu::ragged
