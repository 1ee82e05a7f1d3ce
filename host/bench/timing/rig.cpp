#include "host/bench/timing/rig.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <utility>

#include "host/bench/embedded.hpp"
#include "host/bench/timing/own_kernel.hpp"
#include "host/bench/timing/verification.hpp"

namespace dynreduce::bench {
namespace {

constexpr i64 mebibyte = 1 << 20;
constexpr i64 buffer_alignment = 512;

std::vector<i64> output_starts_of(const Problem& problem) {
  std::vector<i64> starts{0};
  for (const i64 size : output_sizes(problem)) {
    starts.push_back(starts.back() + round_up(size, buffer_alignment));
  }
  return starts;
}

i64 input_capacity(std::span<const Case> cases, const DeviceInfo& device) {
  i64 bytes = 0;
  for (const Case& listed : cases) {
    const Rotation rotation = rotation_of(listed, device, Effort::full);
    bytes = std::max(bytes, rotation.copies * rotation.pitch_bytes);
  }
  return bytes;
}

i64 output_capacity(std::span<const Case> cases) {
  i64 bytes = 0;
  for (const Case& listed : cases) bytes = std::max(bytes, output_starts_of(listed.problem).back());
  return bytes;
}

}  // namespace

Rotation rotation_of(const Case& bench_case, const DeviceInfo& device, Effort effort) {
  const i64 bytes = runs_of(bench_case).bytes();
  const bool full = effort == Effort::full;
  Rotation rotation{.pitch_bytes = round_up(storage_bytes(bench_case), buffer_alignment),
                    .replays = full                    ? 7
                               : bytes < 64 * mebibyte ? 5
                                                       : 3};
  if (device.is_gpu()) {
    const i64 wanted_calls = full ? 8 : std::clamp<i64>(512 * mebibyte / bytes, 1, 8);
    rotation.copies = 1 + std::min<i64>(63, 4 * device.l2_bytes / bytes);
    rotation.calls = rotation.copies * std::max<i64>(1, wanted_calls / rotation.copies);
  } else {
    rotation.calls = std::clamp<i64>((full ? 64 : 16) * mebibyte / bytes, 1, 64);
  }
  return rotation;
}

Rig::Rig(const Engine& engine, std::span<const Case> cases, Effort effort, Pace pace)
    : device_(device_of(engine)),
      effort_(effort),
      stream_(device_),
      floor_(engine),
      data_(engine, stream_, input_capacity(cases, device_.info())),
      outputs_(device_, output_capacity(cases)),
      workspace_(device_, 0),
      neighbours_words_(device_, sizeof(kernels::u32) * kernels::bench::neighbour_blocks *
                                     kernels::bench::block_size) {
  if (device_.info().is_gpu() && pace == Pace::among_other_kernels)
    neighbour_ = load_own_kernel(engine, neighbour_kernel_text);
}

void Rig::mount(const Case& bench_case) {
  case_ = &bench_case;
  rotation_ = rotation_of(bench_case, device_.info(), effort_);
  input_ =
      data_.on_device(data_kind_of(bench_case.problem), rotation_.copies * rotation_.pitch_bytes);
  operand_starts_ = operand_starts(bench_case);
  const auto positions = position_arrays(bench_case.problem, bench_case.raggedness);
  for (i64 copy = 0; copy < rotation_.copies; ++copy) {
    const i64 start = copy * rotation_.pitch_bytes;
    for (std::size_t i = 0; i < bench_case.problem.operands.size(); ++i) {
      data_.overwrite(data_kind_of(bench_case.problem, bench_case.problem.operands[i]),
                      start + operand_starts_[i], start + operand_starts_[i + 1]);
    }
    for (std::size_t i = bench_case.problem.operands.size(); const auto& bytes : positions)
      data_.overwrite(bytes, start + operand_starts_[i++]);
  }
  output_starts_ = output_starts_of(bench_case.problem);
  has_passed_ = false;
  // Its error enters every time of the case, so it gets more replays.
  if (neighbour_) neighbour_us_ = time_replays([](const std::byte*) {}, 3 * rotation_.replays);
}

i64 Rig::offset_bytes() const {
  return case_->offset * static_cast<i64>(size_of(case_->problem.type));
}

std::vector<const void*> Rig::further_arrays(const std::byte* copy) const {
  std::vector<const void*> arrays;
  for (const i64 start : std::span(operand_starts_).first(operand_starts_.size() - 1))
    arrays.push_back(copy + start);
  const std::byte* next = copy + offset_bytes();
  for (const i64 length : case_->raggedness.list_lengths)
    arrays.push_back(std::exchange(next, next + length * size_of(case_->problem.type)));
  return arrays;
}

double Rig::time_calls(const std::function<void(const std::byte* copy)>& call) {
  return time_replays(call, rotation_.replays) - neighbour_us_;
}

double Rig::time_replays(const std::function<void(const std::byte* copy)>& call, int replays) {
  const kernels::bench::NeighbourArguments words{
      reinterpret_cast<kernels::u32*>(neighbours_words_.data())};
  // Counting down ends on the first copy, the only one that the host needs to see.
  const std::function<void()> replay = stream_.capture([&] {
    for (i64 i = rotation_.calls - 1; i >= 0; --i) {
      if (neighbour_)
        launch_own_kernel(*neighbour_, kernels::bench::neighbour_blocks, words, stream_.get());
      call(input_ + i % rotation_.copies * rotation_.pitch_bytes);
    }
  });
  replay();
  stream_.synchronize();
  return stream_.median_us(replays, replay) / static_cast<double>(rotation_.calls);
}

double Rig::floor_us() {
  const std::vector<i64> sizes = output_sizes(case_->problem);
  const i64 output_bytes = std::accumulate(sizes.begin(), sizes.end(), i64{0});
  const Work work = case_->problem.transform ? Work::transform : Work::reduction;
  double best = std::numeric_limits<double>::infinity();
  for (const FloorLaunch& launch :
       floor_launches(runs_of(*case_), output_bytes, device_.info(), work)) {
    best = std::min(best, time_calls([&](const std::byte* copy) {
                      floor_.launch(launch, copy, outputs_.data(), stream_.get());
                    }));
  }
  return best;
}

double Rig::time_us(const Plan& plan) {
  if (plan.workspace_bytes() > workspace_.size()) {
    workspace_ = DeviceBuffer(device_, plan.workspace_bytes());
  }
  std::vector<Output> outputs(output_starts_.size() - 1);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].values = outputs_.data() + output_starts_[i];
  }
  const i64 offset = offset_bytes();
  std::vector<std::vector<ConstBuffer>> of_copies;
  for (i64 copy = 0; copy < rotation_.copies; ++copy) {
    const std::vector<const void*> arrays = further_arrays(input_ + copy * rotation_.pitch_bytes);
    of_copies.emplace_back(arrays.begin(), arrays.end());
  }
  return time_calls([&](const std::byte* copy) {
    const std::vector<ConstBuffer>& arrays = of_copies[(copy - input_) / rotation_.pitch_bytes];
    if (case_->problem.list) {
      plan.run_list(arrays, outputs, workspace_.buffer(), stream_.get());
    } else {
      plan.run(copy + offset, outputs, workspace_.buffer(), stream_.get(), arrays);
    }
  });
}

void Rig::spoil_outputs() {
  device_.services().fill(outputs_.data(), std::byte{0xc7}, output_starts_.back());
}

std::string Rig::check_outputs() {
  const auto bytes = static_cast<std::size_t>(output_starts_.back());
  if (downloaded_.size() < bytes) downloaded_.resize(bytes);
  outputs_.download(std::span(downloaded_).first(bytes));
  if (has_passed_ && std::memcmp(downloaded_.data(), passed_.data(), bytes) == 0) return "";

  const Problem& problem = case_->problem;
  std::vector<const void*> outputs(output_starts_.size() - 1);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = downloaded_.data() + output_starts_[i];
  const std::byte* const copy = data_.on_host(storage_bytes(*case_));
  std::string faults = faults_in(problem, copy + offset_bytes(), further_arrays(copy), outputs);
  if (!faults.empty()) return faults;
  std::swap(downloaded_, passed_);
  has_passed_ = true;
  return "";
}

}  // namespace dynreduce::bench
