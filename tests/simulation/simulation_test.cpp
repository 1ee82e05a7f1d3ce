// The simulation runs a right kernel, and catches each kind of fault in a wrong one.
#include "simulation/simulation.hpp"

#include <gtest/gtest.h>

#include <array>
#include <string>

#include "dynreduce/error.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::simulation {
namespace {

/// Two blocks of a cluster add 128 numbers each. The argument `fault` turns on one mistake.
constexpr const char* faulty_kernel = R"(
using namespace dynreduce::kernels;
using namespace platform;
struct Arguments { const u32* input; u32* output; u64 fault; };
struct alignas(16) Four { u32 at[4]; };

DR_KERNEL(Arguments) {
  const auto has = [&](char fault) { return char(arguments.fault) == fault; };
  const u32 thread = thread_index();
  u32* const shared = reinterpret_cast<u32*>(shared_memory());
  open_inbox(32, has('c') ? 12 : 8);
  if (!has('e')) await_earlier_work();
  u32 sum = arguments.input[int(split_index() * 128 + thread) + has('+') - has('-')];
  if (has('a')) sum += reinterpret_cast<const Four*>(arguments.input)->at[0];
  if (has('i')) sum += Four{}.at[thread];
  if (has('w')) const_cast<u32*>(arguments.input)[0] = 0;
  await_open_inboxes();
  if (has('x') && thread == 5) return;
  for (u32 distance = 1; distance < wave_width + has('d'); distance *= 2) {
    sum += exchange(sum, distance);
  }
  sum += count_in_wave(thread % 4 == 1) - wave_width / 4;
  raise_flag(shared_memory() + 28);
  if (has('k')) add_to_counter(shared, 1);
  if (has('f')) sum += shared_memory()[28];
  if (thread % wave_width == 0) shared[thread / wave_width + (has('s') ? 12 : 0)] = sum;
  if (has('o') && thread < 64) {
    barrier();
  } else if (!has('b') && !(has('m') && thread >= 64)) {
    barrier();
  }
  if (thread != 0) return;
  sum *= shared_memory()[28];
  for (u32 wave = 1; wave < 128 / wave_width; ++wave) sum += shared[wave];
  send_to_inbox(0, 32, 40 + 4 * split_index(), sum);
  if (split_index() != 0 || has('l')) return;
  if (has('r')) sum = shared[11];
  await_inbox(32);
  *arguments.output = shared[10] + shared[11];
}
)";

class Simulation : public testing::TestWithParam<int> {
 protected:
  static DeviceInfo gpu() {
    DeviceInfo info = describe_target("sm_90");
    info.wave_width = GetParam();
    return info;
  }

  /// The sum, or what was wrong.
  std::string outcome_of(char fault, const LaunchShape& shape) {
    std::array<std::uint32_t, 258> numbers{};
    for (std::uint32_t i = 0; i < numbers.size(); ++i) numbers.at(i) = i;
    DeviceBuffer input(*device_, sizeof numbers);
    DeviceBuffer output(*device_, sizeof(std::uint32_t));
    input.upload(std::as_bytes(std::span(numbers)));
    confine_to_reading(*device_, {input.data() + 4, sizeof numbers - 8});
    const std::array<const void*, 3> arguments{input.data() + 4, output.data(),
                                               reinterpret_cast<void*>(std::intptr_t{fault})};
    try {
      kernel_->launch(shape, std::as_bytes(std::span(arguments)), nullptr);
    } catch (const Error& error) {
      return error.what();
    }
    output.download(std::as_writable_bytes(std::span(numbers).first(1)));
    return std::to_string(numbers[0]);
  }

 private:
  std::unique_ptr<Device> device_ = open_simulated_device(gpu());
  std::unique_ptr<Kernel> kernel_ =
      device_->load(make_simulation_compiler(gpu())->compile(faulty_kernel));
};
INSTANTIATE_TEST_SUITE_P(WaveWidth, Simulation, testing::Values(32, 64),
                         testing::PrintToStringParamName());

TEST_P(Simulation, RunsARightKernelAndNamesEachFault) {
  const LaunchShape right{{1, 2, 1}, 128, 48, 2, true};
  EXPECT_EQ(outcome_of(' ', right), "32896");

  const auto expect_fault = [&](char fault, const LaunchShape& shape, const char* message) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, message, outcome_of(fault, shape)) << fault;
  };
  expect_fault('b', right, "with no barrier in between");
  expect_fault('f', right, "shared byte 28");
  expect_fault('k', right, "shared byte 0");
  expect_fault('m', right, "a barrier that not all threads reach");
  expect_fault('o', right, "a barrier other than thread 0's");
  expect_fault('x', right, "an exchange that not all threads reach");
  expect_fault('d', right, "exchanges with lane");
  expect_fault('+', right, "at offset 1024 of an input of 1024 bytes");
  expect_fault('-', right, "at offset -4 of an input");
  expect_fault('w', right, "writes to the input");
  expect_fault('a', right, "misaligned address");
  expect_fault('i', right, "outside its array");
  expect_fault('s', right, "of shared memory, which has 48");
  expect_fault('e', right, "before it awaits earlier work");
  expect_fault('c', right, "awaits 12 bytes, but 8 were sent");
  expect_fault('l', right, "ends before the words sent to its block arrive");
  expect_fault('r', right, "is sent shared byte 44, which is in other use");

  expect_fault(' ', {{1, 2, 1}, 512, 48, 2}, "512 threads");
  expect_fault(' ', {{1, 65536, 1}, 128, 48, 2}, "65536 blocks along y");
  expect_fault(' ', {{1, 2, 1}, 128, 240000, 2}, "240000 shared bytes");
  expect_fault(' ', {{1, 3, 1}, 128, 48, 2}, "outside whole clusters");
}

}  // namespace
}  // namespace dynreduce::simulation
