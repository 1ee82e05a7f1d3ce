#include "host/bench/timing/floor.hpp"

#include <algorithm>
#include <set>

#include "host/bench/embedded.hpp"
#include "host/bench/timing/own_kernel.hpp"

namespace dynreduce::bench {
namespace {

using kernels::u32;
using kernels::u64;
using kernels::bench::FloorArguments;
using kernels::bench::sector_bytes;

kernels::bench::Divisor floor_divisor(i64 value) {
  const int shift = log2_up(value);
  const auto excess = static_cast<u64>((i64{1} << shift) - value);
  return {.value = static_cast<u32>(value),
          .multiplier = static_cast<u32>((excess << 32) / static_cast<u64>(value) + 1),
          .shift = static_cast<u32>(shift)};
}

FloorArguments floor_arguments(const Runs& runs, i64 output_bytes, i64 pieces_per_sector) {
  FloorArguments arguments{};
  arguments.output_bytes = output_bytes;
  arguments.first_byte = runs.first_byte;
  arguments.run_bytes = runs.run_bytes;
  arguments.run_pieces = floor_divisor(runs.most_sectors() * pieces_per_sector);
  arguments.pieces = static_cast<u32>(runs.count() * arguments.run_pieces.value);
  arguments.rank = static_cast<u32>(runs.repeats.size());
  arguments.axes[0].length = floor_divisor(1);
  for (u32 a = 0; a < arguments.rank; ++a) {
    arguments.axes[a] = {floor_divisor(runs.repeats[a].count),
                         static_cast<u64>(runs.repeats[a].stride_bytes)};
  }
  arguments.tail_first_byte = runs.tail_first_byte;
  arguments.tail_bytes = round_up(runs.tail_bytes, sector_bytes);
  return arguments;
}

/// Each block reads so many neighbouring pieces, and then writes its part of the output.
FloorLaunch in_stretches(FloorArguments arguments, i64 pieces) {
  const i64 blocks = ceil_div(arguments.pieces, pieces);
  // What the 32 threads of a warp take at once.
  constexpr i64 least_bytes = 512;
  const auto part_of = [&](u64 bytes) {
    return round_up(ceil_div(static_cast<i64>(bytes), blocks), least_bytes);
  };
  arguments.task_pieces = static_cast<u32>(pieces);
  arguments.task_tail_bytes = part_of(arguments.tail_bytes);
  arguments.task_output_bytes = part_of(arguments.output_bytes);
  return {arguments, blocks};
}

std::vector<FloorLaunch> gpu_floor_launches(Runs runs, i64 output_bytes, i64 processors,
                                            Work work) {
  if (runs.count() == 1) {
    // Starting inside a cache line would cost every wave's load one line more.
    constexpr i64 line_bytes = 128;
    runs.run_bytes += runs.first_byte % line_bytes;
    runs.first_byte = round_down(runs.first_byte, line_bytes);
  }
  const FloorArguments arguments = floor_arguments(runs, output_bytes, 2);
  const i64 full =
      ceil_div(arguments.pieces, kernels::bench::floor_loads * kernels::bench::block_size);
  std::set<i64> grids{full};
  for (const i64 waves : {4, 8, 32}) grids.insert(std::min(full, waves * processors));
  std::vector<FloorLaunch> launches;
  launches.reserve(grids.size());
  for (const i64 blocks : grids) launches.push_back({arguments, blocks});
  if (work == Work::transform) {
    for (const i64 pieces : {256, 512, 1024, 2048, 8192}) {
      launches.push_back(in_stretches(arguments, pieces));
    }
  }
  return launches;
}

std::vector<FloorLaunch> cpu_floor_launches(const Runs& runs, i64 output_bytes) {
  const FloorArguments arguments = floor_arguments(runs, output_bytes, 1);
  std::set<i64> task_sizes;
  for (const i64 kibibytes : {32, 256, 1024, 4096}) {
    task_sizes.insert(std::min<i64>(arguments.pieces, kibibytes * 1024 / sector_bytes));
  }
  std::vector<FloorLaunch> launches;
  launches.reserve(task_sizes.size());
  for (const i64 pieces : task_sizes) launches.push_back(in_stretches(arguments, pieces));
  return launches;
}

}  // namespace

std::vector<FloorLaunch> floor_launches(const Runs& runs, i64 output_bytes,
                                        const DeviceInfo& device, Work work) {
  std::vector<FloorLaunch> launches =
      device.is_gpu() ? gpu_floor_launches(runs, output_bytes, device.processors, work)
                      : cpu_floor_launches(runs, work == Work::transform ? output_bytes : 0);
  // Reading straight through small gaps can be faster than stepping over them.
  const Runs hull = runs.hull();
  if (runs.count() > 1 && hull.bytes() <= 2 * runs.sectors() * sector_bytes &&
      hull.most_sectors() < Runs::sector_limit) {
    std::ranges::copy(floor_launches(hull, output_bytes, device, work), back_inserter(launches));
  }
  return launches;
}

std::string floor_source(unsigned rank) {
  return fmt::format("#define FLOOR_RANK {}\n{}", rank, floor_kernel_text);
}

FloorKernels::FloorKernels(const Engine& engine) : on_gpu_(engine.backend() != Backend::cpu) {
  for (u32 rank = 0; rank <= (on_gpu_ ? kernels::bench::max_run_axes : 0); ++rank) {
    kernels_.push_back(load_own_kernel(engine, floor_source(rank)));
  }
}

void FloorKernels::launch(FloorLaunch floor, const std::byte* input, std::byte* output,
                          Stream stream) const {
  FloorArguments& arguments = floor.arguments;
  if (on_gpu_ && arguments.rank == 0) input += arguments.first_byte;
  arguments.input = reinterpret_cast<const kernels::u8*>(input);
  arguments.output = reinterpret_cast<kernels::u8*>(output);
  launch_own_kernel(*kernels_[on_gpu_ ? arguments.rank : 0], floor.blocks, arguments, stream);
}

}  // namespace dynreduce::bench
