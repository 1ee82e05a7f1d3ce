#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "application.hpp"

namespace dynreduce::test {
namespace {

constexpr std::int64_t call_count = 100'000;
constexpr std::int64_t long_call_period = 50;
constexpr std::int64_t long_call_count = call_count / long_call_period;
constexpr std::int64_t long_call_columns = 128;

struct Usage {
  std::int64_t heap = 0;
  std::int64_t resident = 0;
  std::int64_t device = 0;
};

Usage usage_on(Backend backend) {
  const struct mallinfo2 heap = mallinfo2();
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  std::size_t free = 0;
  std::size_t total = 0;
  if (backend == Backend::cuda) call_cuda("cuMemGetInfo_v2", &free, &total);
  return {static_cast<std::int64_t>(heap.uordblks + heap.hblkhd), pages * sysconf(_SC_PAGESIZE),
          static_cast<std::int64_t>(total - free)};
}

/// No two calls have the same one. The long ones start at `long_rows`.
Problem changing_problem(std::int64_t call, std::int64_t long_rows) {
  if (call % long_call_period == 0) {
    return sum_problem(long_rows + call / long_call_period, long_call_columns, 0);
  }
  return sum_problem(1 + call % 250, 1 + call / 250, static_cast<int>(call % 3 % 2));
}

/// CUDA's pools grow by 32 MiB at a time, so a leak of workspaces shows only if they add up to
/// more.
std::int64_t rows_that_show_a_leak(const Engine& engine) {
  return doubled_until(31'000, [&](std::int64_t rows) {
    std::size_t bytes = 0;
    for (std::int64_t call = 0; call < call_count; call += long_call_period) {
      bytes += engine.prepare(changing_problem(call, rows)).workspace_bytes();
    }
    return bytes > std::size_t{40} << 20;
  });
}

class Memory : public InApplication {
 protected:
  /// What all the calls add, once one in 13 has loaded the kernels and filled the pools.
  Usage growth() {
    const Engine engine({.backend = GetParam()});
    Lane lane(GetParam());
    const std::int64_t long_rows = rows_that_show_a_leak(engine);
    const std::vector<float> values =
        whole_numbers((long_rows + long_call_count) * long_call_columns, 0);
    const Buffer input = lane.upload(values);
    const Buffer output = lane.allocate(400 * sizeof(float));
    const auto make_calls = [&](std::int64_t step) {
      for (std::int64_t call = 0; call < call_count; call += step) {
        const Problem problem = changing_problem(call, long_rows);
        engine.reduce(problem, input, {.values = output}, lane.stream());
        if (call % 997 != 0) continue;
        const std::vector<float> expected =
            sums_of(values, problem.lengths[0], problem.lengths[1], problem.axes.list()->front());
        EXPECT_EQ(lane.download<float>(output, expected.size()), expected) << "call " << call;
      }
      lane.download<float>(output, 1);
      return usage_on(GetParam());
    };
    const Usage before = make_calls(13);
    const Usage after = make_calls(1);
    const Usage added{after.heap - before.heap, after.resident - before.resident,
                      after.device - before.device};
    std::cout << "Bytes added to the heap " << added.heap << ", resident " << added.resident
              << ", on the device " << added.device << "; long calls from " << long_rows << " rows"
              << '\n';
    return added;
  }
};

TEST_P(Memory, StaysFlatOver100000CallsWithChangingShapes) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer holds freed memory back";
#endif
  constexpr std::int64_t device_page = 2 << 20;
  Usage added = growth();
  // The device's figure counts other processes too. A leak shows every time.
  for (int retry = 0; retry < 2 && added.device > device_page; ++retry) added = growth();
  // The smallest allocation takes 32 bytes. The margins are for a few rare kernels.
  EXPECT_LT(added.heap, 4 * call_count);
  EXPECT_LT(added.resident, 2 << 20);
  EXPECT_LE(added.device, device_page);
}

INSTANTIATE_TEST_SUITE_P(, Memory, testing::Values(Backend::cpu, Backend::cuda),
                         [](const auto& test) { return std::string(name_of(test.param)); });

}  // namespace
}  // namespace dynreduce::test
