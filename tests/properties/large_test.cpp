// Inputs too long for an f32 running sum, or for 32-bit counts. Their results are known in advance.
#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "properties/property_test.hpp"
#include "support/problems.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {
namespace {

constexpr i64 five_billion = 5'000'000'000;

class Long : public PropertyTest {
 protected:
  /// The pattern over and over.
  template <class Element>
  DeviceBuffer repeating(const std::vector<Element>& pattern, i64 count) {
    std::vector<Element> piece = pattern;
    while (std::ssize(piece) < std::min<i64>(count, 1 << 22)) {
      const std::vector<Element> copy = piece;
      piece.insert(piece.end(), copy.begin(), copy.end());
    }
    DeviceBuffer buffer(device_of(rig().engine()), count * sizeof(Element));
    for (i64 first = 0; first < count; first += std::ssize(piece)) {
      const auto part = std::span(piece).first(std::min(std::ssize(piece), count - first));
      buffer.upload(std::as_bytes(part), first * sizeof(Element));
    }
    return buffer;
  }

  template <class Result>
  std::vector<Result> results_of(const Problem& problem, const DeviceBuffer& input) {
    const std::vector<i64> lengths = output_lengths(problem);
    std::vector<Result> results(
        std::reduce(lengths.begin(), lengths.end(), i64{1}, std::multiplies()));
    Device& device = device_of(rig().engine());
    const Plan plan = rig().engine().prepare(problem);
    DeviceBuffer output(device, results.size() * sizeof(Result));
    output.fill(std::byte{0x7b});
    const DeviceBuffer workspace(device, plan.workspace_bytes());
    const DeviceStream stream(device);
    plan.run({input.data(), input.size()}, {.values = output.buffer()}, workspace.buffer(),
             stream.get());
    stream.synchronize();
    output.download(std::as_writable_bytes(std::span(results)));
    return results;
  }
};
DYNREDUCE_RUN_ON(Long, 1, 0, 1);

TEST_P(Long, SumsOfAHundredMillionTenthsAreAccurateAlongEitherAxis) {
  constexpr i64 count = 100'000'000;
  const DeviceBuffer input = repeating(std::vector{0.1F}, 2 * count);
  const double truth = count * double{0.1F};
  for (const Problem& shape :
       {Problem{.lengths = {count}}, Problem{.lengths = {count, 2}, .axes = {0}},
        Problem{.lengths = {2, count}, .axes = {1}}, Problem{.lengths = {count}, .strides = {0}},
        Problem{.lengths = {count, 17}, .strides = {0, 1}, .axes = {0}}}) {
    Problem problem = shape;
    problem.operations = {{Op::sum}};
    for (const float sum : results_of<float>(problem, input)) {
      EXPECT_NEAR(sum, truth, 1e-5 * truth) << text_of(problem);
    }
  }
}

TEST_P(Long, BroadcastOfFiveBillionElementsHasTheRightSumAndArgmax) {
  constexpr i64 row = 50'000;
  std::vector<std::int8_t> pattern(row, 3);
  pattern[123] = 100;
  const DeviceBuffer input = repeating(pattern, row);
  Problem problem{.type = Type::i8,
                  .lengths = {five_billion / row, row},
                  .strides = {0, 1},
                  .operations = {{Op::sum}},
                  .ties = Ties::last};
  EXPECT_EQ(results_of<i64>(problem, input)[0], 3 * five_billion + 97 * (five_billion / row));
  problem.operations = {{Op::argmax}};
  EXPECT_EQ(results_of<i64>(problem, input)[0], five_billion - row + 123);
}

/// One of the magnitudes lies at the top of a bin, which then has to carry.
TEST_P(Long, ReproducibleSumsAreExactPastTwoToThe24Elements) {
  constexpr i64 row = 1 << 13;
  const Problem problem{.lengths = {row, row},
                        .strides = {0, 1},
                        .operations = {{Op::sum, Type::f64}},
                        .reproducible = true};
  for (const float value : {0x1.fffffep15F, 0x1.fffffep16F, -0x1.fffffep16F, 0x1.fffffep17F}) {
    const DeviceBuffer input = repeating(std::vector{value}, row);
    EXPECT_EQ(results_of<double>(problem, input)[0], double{value} * row * row);
  }
}

class Large : public Long {
 protected:
  void SetUp() override {
    if (std::getenv("DYNREDUCE_TEST_LARGE") == nullptr)
      GTEST_SKIP() << "set DYNREDUCE_TEST_LARGE=1";
    Long::SetUp();
  }
};
DYNREDUCE_RUN_ON(Large, 1, 0, 1);

TEST_P(Large, FiveBillionElementsHaveTheRightSumAndArgmax) {
  DeviceBuffer input(device_of(rig().engine()), five_billion);
  input.fill(std::byte{3});
  const auto set = [&](i64 position, std::int8_t value) {
    input.upload(std::as_bytes(std::span(&value, 1)), position);
  };
  constexpr i64 first_maximum = (i64{1} << 32) + 12'345;
  set(12'345, 99);
  set(first_maximum, 100);
  set(five_billion - 1, 100);
  Problem problem{.type = Type::i8, .lengths = {five_billion}, .operations = {{Op::sum}}};
  EXPECT_EQ(results_of<i64>(problem, input)[0], 3 * five_billion + 96 + 2 * 97);
  problem.operations = {{Op::argmax}};
  EXPECT_EQ(results_of<i64>(problem, input)[0], first_maximum);
  problem.ties = Ties::last;
  EXPECT_EQ(results_of<i64>(problem, input)[0], five_billion - 1);
}

TEST_P(Large, SumsAlongAnAxisWithMoreThanTwoToThe31Outputs) {
  constexpr i64 outputs = (i64{1} << 31) + 1001;
  // A prime, so that an offset that wraps round reads another value.
  constexpr i64 period = 61;
  std::vector<std::int8_t> pattern(period);
  std::iota(pattern.begin(), pattern.end(), 0);
  const DeviceBuffer input = repeating(pattern, 2 * outputs);
  for (const bool along_rows : {false, true}) {
    const Problem problem{.type = Type::i8,
                          .lengths = {outputs, 2},
                          .strides = {along_rows ? 2 : 1, along_rows ? 1 : outputs},
                          .axes = {1},
                          .operations = {{Op::sum, Type::i8}}};
    const std::vector<std::int8_t> sums = results_of<std::int8_t>(problem, input);
    for (i64 output = 0; output < period; ++output) {
      const i64 first = output * problem.strides[0];
      ASSERT_EQ(sums[output], first % period + (first + problem.strides[1]) % period) << output;
    }
    EXPECT_TRUE(std::equal(sums.begin() + period, sums.end(), sums.begin())) << text_of(problem);
  }
}

}  // namespace
}  // namespace dynreduce::test
