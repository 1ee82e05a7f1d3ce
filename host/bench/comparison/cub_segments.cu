// CUB's segmented reductions of f32 with 64-bit offsets, for cub.py. They get no hint of the
// lengths, as dynreduce gets none.
#include <cstdint>
#include <cub/device/device_segmented_reduce.cuh>

/// With null `scratch`, it only sets `*scratch_bytes`. Returns a cudaError_t.
extern "C" int reduce_segments(bool is_max, void* scratch, std::size_t* scratch_bytes,
                               const float* values, float* results, std::int64_t segments,
                               const std::int64_t* offsets, cudaStream_t stream) {
  using Cub = cub::DeviceSegmentedReduce;
  const std::int64_t* const ends = offsets + 1;
  return is_max
             ? Cub::Max(scratch, *scratch_bytes, values, results, segments, offsets, ends, stream)
             : Cub::Sum(scratch, *scratch_bytes, values, results, segments, offsets, ends, stream);
}

extern "C" int cub_version() { return CUB_VERSION; }
