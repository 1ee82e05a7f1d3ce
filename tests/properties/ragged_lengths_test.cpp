// The mixes of lengths that are hardest to share out, and segments too long for an f32 running sum
// or for 32-bit counts.
#include <algorithm>
#include <cstdlib>
#include <functional>

#include "host/reference/elements.hpp"
#include "host/reference/verify.hpp"
#include "properties/ragged_cases.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {
namespace {

class Mixes : public RaggedTest {
 protected:
  /// A width of 1 is flat. The offsets' type changes from case to case.
  void check_lengths(i64 segments, const std::function<i64(i64 segment)>& length_of,
                     std::initializer_list<i64> widths) {
    std::vector<i64> offsets{0};
    for (i64 i = 0; i < segments; ++i) offsets.push_back(offsets.back() + length_of(i));
    for (const i64 width : widths) {
      Random random(segments);
      const Problem problem = with_rows(telltale_segments(), offsets.back(), width, segments,
                                        (segments + width) % 2 == 0 ? Type::i32 : Type::i64);
      Trial trial = random_trial(random, problem);
      for (i64 i = 0; i <= segments; ++i) set_entry(offsets_in(trial), i, offsets[i]);
      check(trial, planned(problem), 1);
    }
  }
};
DYNREDUCE_RUN_ON(Mixes, 1, 1, 1);

TEST_P(Mixes, EmptySegmentsByTheMillion) {
  if (!takes_item(0)) return;
  const auto sparse = [](i64 segment) { return segment % 1'000'003 == 700 ? 5000 : 0; };
  check_lengths(rig().is_real_gpu() ? 3'000'000 : 1'000'000, sparse, {1});
  check_lengths(rig().is_simulated() ? 3001 : 30'001, sparse, {20});
}

TEST_P(Mixes, OneGiantAmongTinyOnes) {
  if (!takes_item(1)) return;
  const i64 giant = rig().is_simulated() ? 20'000 : 100'000;
  for (const i64 place : {0, 501, 1000})
    check_lengths(1001, [&](i64 segment) { return segment == place ? giant : segment % 3; },
                  {place == 501 ? 20 : 1});
  check_lengths(2000, [&](i64 segment) { return segment == 999 ? 10 * giant : segment % 3; }, {1});
}

/// Whether a chunk counts rows, or rows and ends, some of these end on each of its borders.
TEST_P(Mixes, SegmentsThatEndOnEveryChunksBorder) {
  if (!takes_item(2)) return;
  const i64 rows = rig().is_simulated() ? 1 << 14 : 1 << 17;
  for (const i64 length : {1, 2, 255, 256, 2047, 2048, 4095, 4096}) {
    const auto equal = [&](i64 /*segment*/) { return length; };
    check_lengths(rows / length, equal, {1});
    if (length <= 256) check_lengths(rows / 16 / length, equal, {20});
  }
}

/// A launch has room for only so many addresses and shapes, and these fill several.
TEST_P(Mixes, AListOfManyShapes) {
  if (!takes_item(1)) return;
  for (const bool each : {false, true}) {
    Problem problem = telltale_list();
    List& list = problem.list.emplace(List{.each = each});
    for (i64 i = 0; i < 500; ++i) {
      const i64 length = i % 100 == 1 ? 4096 * (i / 200 + 1) + i % 200 / 100 : i % 230;
      list.tensors.push_back({.lengths = {length}, .strides = {i % 3 == 2 ? 2 : 1}});
    }
    Random random(each);
    Trial trial = random_trial(random, problem);
    check(trial, planned(problem), 1);
  }
}

class LongSegments : public RaggedTest {
 protected:
  template <class Element>
  DeviceBuffer uploaded(const std::vector<Element>& elements) {
    DeviceBuffer buffer(device_of(rig().engine()), elements.size() * sizeof(Element));
    buffer.upload(std::as_bytes(std::span(elements)));
    return buffer;
  }

  /// Of telltale_operations.
  template <class Sum>
  struct Results {
    std::vector<Sum> sums;
    std::vector<i64> indices;
  };

  /// `arrays` has the input and the offsets, or a list's tensors.
  template <class Sum>
  Results<Sum> results_of(const Problem& problem, std::vector<ConstBuffer> arrays) {
    const auto outputs = static_cast<std::size_t>(checked(problem).outputs);
    Results<Sum> results{std::vector<Sum>(outputs), std::vector<i64>(outputs)};
    const DeviceBuffer sums = uploaded(results.sums);
    const DeviceBuffer extremes = uploaded(results.indices);
    const DeviceBuffer indices = uploaded(results.indices);
    const std::vector<Output> all{{sums.buffer()}, {extremes.buffer(), indices.buffer()}};
    const DeviceStream stream(device_of(rig().engine()));
    if (problem.list) {
      rig().engine().reduce_list(problem, arrays, all, stream.get());
    } else {
      rig().engine().reduce(problem, arrays[0], all, stream.get(), std::span(arrays).subspan(1));
    }
    stream.synchronize();
    sums.download(std::as_writable_bytes(std::span(results.sums)));
    indices.download(std::as_writable_bytes(std::span(results.indices)));
    return results;
  }
};
DYNREDUCE_RUN_ON(LongSegments, 1, 0, 1);

TEST_P(LongSegments, SumsOfAHundredMillionTenthsAreAccurate) {
  const DeviceBuffer tenths = uploaded(std::vector(20, 0.1F));
  const auto expect_tenths = [](float sum, i64 count) {
    const double truth = static_cast<double>(count) * 0.1F;
    EXPECT_NEAR(sum, truth, 1e-5 * truth) << count << " tenths";
  };
  for (const i64 width : {1, 20}) {
    const i64 rows = width == 1 ? 100'000'000 : 20'000'000;
    const std::vector<i64> offsets{0, 60, 5000, 1'000'000, rows};
    Problem problem = with_rows(telltale_segments(), rows, width, 4);
    problem.strides = width == 1 ? std::vector<i64>{0} : std::vector<i64>{0, 1};
    const auto results = results_of<float>(problem, {tenths.buffer(), uploaded(offsets).buffer()});
    for (i64 i = 0; i < 4 * width; ++i)
      expect_tenths(results.sums[i], offsets[i / width + 1] - offsets[i / width]);
  }
  Problem list = telltale_operations();
  list.list = List{std::vector(1000, Tensor{.lengths = {100'000}, .strides = {0}})};
  expect_tenths(results_of<float>(list, std::vector<ConstBuffer>(1000, tenths.buffer())).sums[0],
                100'000'000);
}

class LargeSegments : public LongSegments {
 protected:
  static constexpr i64 elements = 5'000'000'000;
  static constexpr i64 peak = (i64{1} << 32) + 12'345;

  void SetUp() override {
    if (std::getenv("DYNREDUCE_TEST_LARGE") == nullptr)
      GTEST_SKIP() << "set DYNREDUCE_TEST_LARGE=1";
    LongSegments::SetUp();
  }

  DeviceBuffer threes_and_a_peak() {
    DeviceBuffer input(device_of(rig().engine()), elements);
    input.fill(std::byte{3});
    const std::byte hundred{100};
    input.upload({&hundred, 1}, peak);
    return input;
  }
};
DYNREDUCE_RUN_ON(LargeSegments, 1, 0, 1);

TEST_P(LargeSegments, FiveBillionElementsHaveTheRightSumsAndIndices) {
  const DeviceBuffer input = threes_and_a_peak();
  const Problem computation = over_segments(telltale_operations(Type::i8));
  const std::vector<i64> offsets{0, 10, peak + 1, peak + 1, elements};
  const auto flat = results_of<i64>(with_rows(computation, elements, 1, 4),
                                    {input.buffer(), uploaded(offsets).buffer()});
  EXPECT_EQ(flat.sums, (std::vector<i64>{30, 3 * (peak - 9) + 97, 0, 3 * (elements - peak - 1)}));
  EXPECT_EQ(flat.indices, (std::vector<i64>{0, peak, -1, peak + 1}));

  // The rows fit in 32 bits, but their addresses do not.
  constexpr i64 width = 100;
  const std::vector<std::int32_t> halves{0, 7, elements / width};
  const auto wide = results_of<i64>(with_rows(computation, elements / width, width, 2, Type::i32),
                                    {input.buffer(), uploaded(halves).buffer()});
  for (i64 column = 0; column < width; ++column) {
    const bool has_peak = column == peak % width;
    EXPECT_EQ(wide.sums[width + column], 3 * (elements / width - 7) + (has_peak ? 97 : 0));
    EXPECT_EQ(wide.indices[width + column], has_peak ? peak / width : 7);
  }

  Problem list = telltale_operations(Type::i8);
  list.list = List{{{.lengths = {5}}, {.lengths = {elements}}}};
  const auto joined = results_of<i64>(list, {input.buffer(), input.buffer()});
  EXPECT_EQ(joined.sums[0], 3 * (elements + 5) + 97);
  EXPECT_EQ(joined.indices[0], peak + 5);
}

TEST(RaggedReference, AcceptsOnlyTheResultsOfAWorkedExample) {
  const std::vector<float> table{1, 20, 3, 40, 5, 6};
  const std::vector<i64> offsets{1, 3, 3, 4};
  const std::vector<i64> take{1, 2, 0, 1};
  Problem problem = with_rows(over_segments(telltale_operations(), true), 4, 2, 3);
  problem.lengths[0] = 3;
  problem.segments->empty = -7.0;
  std::vector<float> sums{6, 26, -7, -7, 3, 40};
  const std::vector<float> maxima{5, 20, -7, -7, 3, 40};
  std::vector<i64> indices{1, 2, -1, -1, 3, 3};
  const auto failures = [&] {
    const std::vector<reference::Outcome> outcomes{{sums.data()}, {maxima.data(), indices.data()}};
    const std::vector<const void*> arrays{offsets.data(), take.data()};
    const auto verdicts = reference::verify(problem, table.data(), outcomes, arrays);
    return failure_text(verdicts[0]) + "|" + failure_text(verdicts[1]);
  };
  EXPECT_EQ(failures(), "|");
  sums[3] = 0;
  indices[4] = 0;
  EXPECT_EQ(failures(),
            "1 wrong value at output 3 (expected -7, got 0)|"
            "1 wrong index at output 4 (expected 3, got 0)");
}

}  // namespace
}  // namespace dynreduce::test
