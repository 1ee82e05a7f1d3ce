#include <fmt/core.h>

#include <numeric>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

/// Every buffer lies in one block of memory, which a refused call must leave as it was.
class BufferRefusals : public testing::Test {
 protected:
  BufferRefusals() { std::iota(memory.begin(), memory.end(), 0.0F); }

  void* at(std::size_t byte) { return reinterpret_cast<char*>(memory.data()) + byte; }

  std::string outcome(ConstBuffer input, const std::vector<Output>& outputs,
                      Buffer workspace = {}) {
    const auto before = memory;
    const Plan plan = engine.prepare(problem);
    std::string message = refusal_of([&] { plan.run(input, outputs, workspace); });
    EXPECT_EQ(memory == before, message != "accepted") << message;
    return message;
  }

  std::string overlap(const char* later, std::size_t later_byte, const char* earlier,
                      std::size_t earlier_byte) {
    return fmt::format("the {} at {} overlaps the {} at {}; it needs memory of its own", later,
                       at(later_byte), earlier, at(earlier_byte));
  }

  std::string misaligned(const char* name, std::size_t byte, int alignment) {
    return fmt::format("the {} at {} is misaligned; it needs a multiple of {} bytes", name,
                       at(byte), alignment);
  }

  const Engine engine = cpu_engine();
  Problem problem{.lengths = {2, 3}, .axes = {1}, .operations = {{Op::sum}}};
  alignas(16) std::array<float, 1024> memory{};
};

TEST_F(BufferRefusals, Null) {
  EXPECT_EQ(outcome(nullptr, {{at(64)}}), "the input is null; it needs 24 bytes");
  EXPECT_EQ(outcome(at(0), {{nullptr}}), "the output is null; it needs 8 bytes");
}

TEST_F(BufferRefusals, TooSmall) {
  EXPECT_EQ(outcome({at(0), 23}, {{at(64)}}), "the input has 23 bytes; it needs 24");
  EXPECT_EQ(outcome(at(0), {{{at(64), 7}}}), "the output has 7 bytes; it needs 8");
  EXPECT_EQ(outcome({at(0), 24}, {{{at(64), 8}}}), "accepted");
  problem.strides = {-5, 1};
  EXPECT_EQ(outcome({at(20), 31}, {{at(64)}}), "the input has 31 bytes; it needs 32");
}

TEST_F(BufferRefusals, Misaligned) {
  EXPECT_EQ(outcome(at(2), {{at(64)}}), misaligned("input", 2, 4));
  EXPECT_EQ(outcome(at(0), {{at(65)}}), misaligned("output", 65, 4));
  EXPECT_EQ(outcome(at(4), {{at(68)}}), "accepted");
}

TEST_F(BufferRefusals, AnOutputOnTheInput) {
  EXPECT_EQ(outcome(at(8), {{at(28)}}), overlap("output", 28, "input", 8));
  EXPECT_EQ(outcome(at(8), {{at(4)}}), overlap("output", 4, "input", 8));
  EXPECT_EQ(outcome(at(8), {{at(0)}}), "accepted");
  EXPECT_EQ(outcome(at(8), {{at(32)}}), "accepted");
}

TEST_F(BufferRefusals, AnOutputMayLieBetweenTheInputsRows) {
  problem.strides = {4, 1};
  problem.output_strides = {4};
  EXPECT_EQ(outcome(at(0), {{at(8)}}), overlap("output", 8, "input", 0));
  EXPECT_EQ(outcome(at(0), {{at(12)}}), "accepted");
  EXPECT_EQ(std::vector(memory.begin(), memory.begin() + 9),
            (std::vector<float>{0, 1, 2, 3, 4, 5, 6, 15, 8}));
}

TEST_F(BufferRefusals, AnOverlapTooHardToDecide) {
  // Modulo 4, every offset is 0 or 1 and the output's is 2, but no common divisor shows it.
  problem.lengths.assign(30, 2);
  problem.axes = Axes::all();
  for (int i = 0; i < 30; ++i) problem.strides.push_back((std::int64_t{1} << 32) + 4 * i * i);
  problem.strides[0] += 1;
  const auto middle = static_cast<std::uintptr_t>(4 * ((std::int64_t{15} << 32) + 17002));
  void* const output = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(at(0)) + middle);
  EXPECT_EQ(outcome(at(0), {{output}}),
            fmt::format("the output at {} may overlap the input at {}; it needs memory of its own",
                        output, at(0)));
}

TEST_F(BufferRefusals, SeveralOperationsAreToldApart) {
  problem.operations = {{Op::sum}, {.op = Op::max, .indices = true}};
  const auto with_second = [&](const Output& second) { return outcome(at(0), {{at(64)}, second}); };
  EXPECT_EQ(outcome(at(0), {{at(64)}}), "1 outputs were given for 2 operations; give one for each");
  EXPECT_EQ(with_second({at(80)}), "the index output of operation 1 is null; it needs 16 bytes");
  EXPECT_EQ(with_second({at(80), {at(96), 8}}),
            "the index output of operation 1 has 8 bytes; it needs 16");
  EXPECT_EQ(with_second({at(80), at(100)}), misaligned("index output of operation 1", 100, 8));
  EXPECT_EQ(with_second({at(68), at(96)}),
            overlap("output of operation 1", 68, "output of operation 0", 64));
  EXPECT_EQ(with_second({at(80), at(72)}),
            overlap("index output of operation 1", 72, "output of operation 1", 80));
  EXPECT_EQ(with_second({at(80), at(96)}), "accepted");
}

TEST_F(BufferRefusals, Workspace) {
  problem = {.lengths = {1, 400'000}, .axes = {1}, .operations = {{Op::sum}}};
  const std::vector<float> ones(400'000, 1);
  const std::size_t bytes = engine.prepare(problem).workspace_bytes();
  ASSERT_GT(bytes, 0);
  ASSERT_LT(bytes, sizeof memory - 16);
  const auto with = [&](Buffer workspace) { return outcome(ones.data(), {{at(0)}}, workspace); };
  EXPECT_EQ(with({}), fmt::format("the workspace is null; it needs {} bytes", bytes));
  EXPECT_EQ(with({at(16), bytes - 1}),
            fmt::format("the workspace has {} bytes; it needs {}", bytes - 1, bytes));
  EXPECT_EQ(with(at(8)), misaligned("workspace", 8, 16));
  EXPECT_EQ(with(at(0)), overlap("workspace", 0, "output", 0));
  EXPECT_EQ(with({at(16), bytes}), "accepted");
  EXPECT_EQ(memory[0], 400'000);
}

TEST_F(BufferRefusals, AnEmptyTensorNeedsNoMemory) {
  problem.lengths = {2, 0};
  EXPECT_EQ(outcome(nullptr, {{at(64)}}), "accepted");
  problem.lengths = {0, 2};
  EXPECT_NO_THROW(engine.reduce(problem, nullptr, Output{}));
}

TEST_F(BufferRefusals, TheOneCallFormChecksAlike) {
  const auto before = memory;
  EXPECT_EQ(refusal_of([&] { engine.reduce(problem, at(0), {.values = {at(64), 4}}); }),
            "the output has 4 bytes; it needs 8");
  EXPECT_EQ(memory, before);
}

}  // namespace
}  // namespace dynreduce::test
