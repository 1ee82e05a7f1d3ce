// Segments and lists through the C++ and C APIs: what is refused, and how each is passed.
#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

Problem segment_sums(std::int64_t segments = 3) {
  return {.lengths = {6},
          .operations = {{Op::sum}},
          .segments = Segments{.offsets = Positions{.length = segments + 1}}};
}

Problem list_sum(bool each) {
  return {.operations = {{Op::sum}}, .list = List{{{.lengths = {2, 2}}, {.lengths = {2}}}, each}};
}

std::string refusal_after(Problem problem, const std::function<void(Problem&)>& change) {
  change(problem);
  return refusal_of([&] { static_cast<void>(cpu_engine().prepare(problem)); });
}

TEST(SegmentRefusals, NameWhatIsWrongWithTheProblem) {
  const auto refusal = [](const std::function<void(Problem&, Segments&)>& change) {
    return refusal_after(segment_sums(),
                         [&](Problem& problem) { change(problem, problem.segments.value()); });
  };
  EXPECT_EQ(refusal([](Problem&, Segments& own) { own.offsets.reset(); }),
            "the segments have neither `offsets` nor `take`; give one of them, or both");
  EXPECT_EQ(refusal([](Problem&, Segments& own) { own.offsets = Positions{Type::u32, 4}; }),
            "`offsets` has elements of u32; it must be of i64 or i32");
  EXPECT_EQ(refusal([](Problem&, Segments& own) { own.offsets = Positions{}; }),
            "`offsets` has length 0; it must be from 1 to 2^48");
  EXPECT_EQ(refusal([](Problem&, Segments& own) { own.take = Positions{.length = -1}; }),
            "`take` has length -1; it must be from 0 to 2^48");
  EXPECT_EQ(refusal([](Problem& problem, Segments&) { problem.lengths = {2, 3}; }),
            "2 axes are reduced; `offsets` and `take` need exactly one, so name their axis");
  EXPECT_EQ(refusal([](Problem& problem, Segments& own) {
              problem.lengths = {0};
              own.take = Positions{.length = 2};
            }),
            "`take` has 2 positions along an axis of length 0; it must have none");
  EXPECT_EQ(refusal([](Problem& problem, Segments& own) {
              problem.operands = {{Role::weights, Type::f32, {6}}};
              own.take = Positions{.length = 1};
            }),
            "an operand has length 6 along axis 0; it must be 1, as that of `take` is");
  EXPECT_EQ(
      refusal([](Problem& problem, Segments&) { problem.operations = {{Op::argmax, Type::u32}}; }),
      "u32 cannot hold the index -1 of an empty segment or tensor; choose i64");
  EXPECT_EQ(refusal([](Problem& problem, Segments&) {
              problem.operations = {};
              problem.transform = Transform{Function::softmax};
            }),
            "softmax is a transform, which takes no segments; only operations do");
  EXPECT_EQ(refusal_of([] { static_cast<void>(cpu_engine().prepare(segment_sums(), Shard{})); }),
            "the problem has segments, which shards do not take; reduce them in one call");
}

TEST(SegmentRefusals, TheValueForEmptySegmentsMustFitAnIntegerOutput) {
  const auto refusal = [](Type output, auto empty) {
    return refusal_after(segment_sums(0), [&](Problem& problem) {
      problem.operations = {{Op::sum, output}};
      problem.segments.value().empty = empty;
    });
  };
  EXPECT_EQ(refusal(Type::i8, std::int64_t{128}),
            "`empty` is 128, which an output of i8 cannot hold; choose one of its values");
  EXPECT_EQ(refusal(Type::i8, std::int64_t{-128}), "accepted");
  EXPECT_NE(refusal(Type::u64, std::int64_t{-1}), "accepted");
  EXPECT_NE(refusal(Type::i64, 0.5), "accepted");
  EXPECT_NE(refusal(Type::i64, 0x1p63), "accepted");
  EXPECT_NE(refusal(Type::i64, std::numeric_limits<double>::quiet_NaN()), "accepted");
  EXPECT_EQ(refusal(Type::i64, std::numeric_limits<std::int64_t>::min()), "accepted");
}

TEST(SegmentRefusals, NameWhatIsWrongWithTheBuffers) {
  const Plan plan = cpu_engine().prepare(segment_sums());
  std::vector<std::byte> workspace(plan.workspace_bytes());
  const std::array<float, 6> x{};
  std::array<std::int64_t, 4> offsets{0, 2, 1, 6};
  std::array<float, 3> sums{-1, -1, -1};
  const auto refusal = [&](const std::vector<ConstBuffer>& further, Buffer values) {
    return refusal_of([&] { plan.run(x, {.values = values}, workspace, nullptr, further); });
  };
  EXPECT_EQ(refusal({}, sums),
            "0 buffers were given for 0 operands and the offsets; give one for each");
  EXPECT_EQ(refusal({{offsets.data(), 24}}, sums),
            "the array of offsets has 24 bytes; it needs 32");
  EXPECT_EQ(refusal({std::array<std::int32_t, 8>{}}, sums),
            "the array of offsets has elements of i32, but the problem reads i64; pass i64, or set "
            "Positions::type");
  EXPECT_NE(
      refusal({offsets}, static_cast<void*>(offsets.data())).find("overlaps the array of offsets"),
      std::string::npos);
  EXPECT_EQ(refusal({offsets}, sums),
            "offsets[2] is 1; it must be at least 2, the offset before it");
  EXPECT_EQ(sums, (std::array<float, 3>{-1, -1, -1}));
  EXPECT_EQ(refusal_of([&] { plan.run_list({}, {.values = sums}, workspace); }),
            "the problem has no list; run it with run or reduce");
}

TEST(ListRefusals, NameWhatIsWrongWithTheProblem) {
  const auto second = [](Problem& problem) -> Tensor& { return problem.list.value().tensors[1]; };
  EXPECT_EQ(refusal_after(list_sum(false), [](Problem& problem) { problem.axes = {0}; }),
            "the problem has a list and axes; a list takes none");
  EXPECT_EQ(
      refusal_after(list_sum(false), [&](Problem& problem) { second(problem).type = Type::f64; }),
      "in tensor 1 of the list, its type is f64 but the problem's is f32; it must be f32 or a "
      "narrower float");
  EXPECT_EQ(
      refusal_after(list_sum(true), [&](Problem& problem) { second(problem).lengths = {-2}; }),
      "in tensor 1 of the list, axis 0 has length -2; a length must be 0 or more");
  EXPECT_EQ(
      refusal_after(list_sum(true),
                    [&](Problem& problem) { second(problem).lengths = {std::int64_t{1} << 48}; }),
      "the list's first 2 tensors have 281474976710660 elements; at most 2^48 are allowed");
}

TEST(ListRefusals, NameWhatIsWrongWithTheBuffers) {
  const Plan plan = cpu_engine().prepare(list_sum(true));
  std::vector<std::byte> workspace(plan.workspace_bytes());
  const std::array<float, 4> first{};
  std::array<float, 2> sums{};
  const auto refusal = [&](const std::vector<ConstBuffer>& tensors) {
    return refusal_of([&] { plan.run_list(tensors, {.values = sums}, workspace); });
  };
  EXPECT_EQ(refusal({first}), "1 buffers were given for a list of 2 tensors; give one for each");
  EXPECT_EQ(refusal({first, {}}), "the list's tensor 1 is null; it needs 8 bytes");
  EXPECT_NE(refusal({first, sums}).find("overlaps the output"), std::string::npos);
  EXPECT_EQ(refusal({first, first}), "accepted");
  const auto says = [&](ConstBuffer second, std::string_view words) {
    return refusal({first, second}).find(words) != std::string::npos;
  };
  EXPECT_TRUE(says({first.data(), 7}, "tensor 1 has 7 bytes; it needs 8"));
  EXPECT_TRUE(says(std::array<int, 2>{}, "tensor 1 has elements of i32"));
  EXPECT_TRUE(says(std::as_bytes(std::span(first)).subspan(1), "is misaligned"));
  EXPECT_TRUE(says(static_cast<const void*>(&sums[1]), "overlaps the output"));
  EXPECT_TRUE(says(workspace, "overlaps the workspace"));
  std::array<float, 3> shared{};
  const std::array<ConstBuffer, 2> reaching{first, shared};
  EXPECT_NE(refusal_of([&] {
              plan.run_list(reaching, {.values = std::span(shared).last(2)}, workspace);
            }).find("overlaps the output"),
            std::string::npos);
  EXPECT_EQ(refusal_of([&] { plan.run(first, {.values = sums}, workspace); }),
            "the problem has a list; run it with run_list or reduce_list");
}

using CSegments = CRowSums;

TEST_F(CSegments, TakeTheirOffsetsAndPositionsAfterTheInput) {
  const std::array<std::int32_t, 3> offsets{0, 0, 3};
  const std::array<std::int64_t, 6> every_second{5, -1, 1, -1, 5, -1};
  const std::int64_t stride = 2;
  const std::int64_t empty = 7;
  const dynreduce_positions borders{
      .struct_size = sizeof borders, .type = DYNREDUCE_TYPE_I32, .length = 3};
  const dynreduce_positions take{.struct_size = sizeof take, .length = 3, .stride = &stride};
  dynreduce_segments segments{
      .struct_size = sizeof segments, .offsets = &borders, .take = &take, .whole_empty = &empty};
  lengths = {6, 1};
  axis = 0;
  problem.segments = &segments;
  const std::array<dynreduce_array, 3> arrays{{{matrix.data(), sizeof matrix},
                                               {offsets.data(), sizeof offsets},
                                               {every_second.data(), sizeof every_second}}};
  const auto run = [&] {
    return refusal_of(
        dynreduce_reduce_with(engine, &problem, arrays.data(), 3, &output, 1, nullptr));
  };
  EXPECT_EQ(run(), "accepted");
  EXPECT_EQ(results, (Pair{7, 21}));

  lengths = {5, 1};
  EXPECT_EQ(run(), "take[0] is 5; it must be from 0 to 4, since the reduced axis has length 5");
  segments.unchecked = 1;
  EXPECT_EQ(run(), "accepted");
  EXPECT_EQ(results, (Pair{7, 9}));
  const double real = 1;
  segments.empty = &real;
  EXPECT_EQ(run(), "both `empty` and `whole_empty` are set; one of them must be null");
}

TEST_F(CSegments, AListsTensorsAreTheArrays) {
  std::int64_t length = 2;
  const std::int64_t stride = 3;
  const std::array<dynreduce_tensor, 2> tensors{
      {{.struct_size = sizeof(dynreduce_tensor), .rank = 2, .lengths = lengths.data()},
       {.struct_size = sizeof(dynreduce_tensor),
        .rank = 1,
        .lengths = &length,
        .strides = &stride}}};
  dynreduce_list list{
      .struct_size = sizeof list, .tensors = tensors.data(), .tensor_count = 2, .each = 1};
  problem.rank = problem.axis_count = 0;
  problem.list = &list;
  const std::array<dynreduce_array, 2> arrays{{{matrix.data(), sizeof matrix}, {&matrix[1], 16}}};
  EXPECT_EQ(
      refusal_of(dynreduce_reduce_with(engine, &problem, arrays.data(), 2, &output, 1, nullptr)),
      "accepted");
  EXPECT_EQ(results, (Pair{27, 7}));

  const double empty = -1.5;
  list.empty = &empty;
  length = 0;
  EXPECT_EQ(
      refusal_of(dynreduce_reduce_with(engine, &problem, arrays.data(), 2, &output, 1, nullptr)),
      "accepted");
  EXPECT_EQ(results, (Pair{27, -1.5}));
}

}  // namespace
}  // namespace dynreduce::test
