#include <limits>

#include "api/api_test.hpp"
#include "core/operation_table.hpp"
#include "core/reduction.hpp"
#include "core/type_table.hpp"

namespace dynreduce::test {
namespace {

/// A problem that names no operation is a sum.
std::string objection_to(Problem problem) {
  if (problem.operations.empty()) problem.operations = {{Op::sum}};
  return refusal_of([&] { static_cast<void>(cpu_engine().prepare(problem)); });
}

std::string objection_to_operation(const Operation& operation) {
  return objection_to({.lengths = {4}, .operations = {operation}});
}

constexpr i64 two_to_24 = i64{1} << 24;

TEST(ProblemRefusals, Lengths) {
  EXPECT_EQ(objection_to({.lengths = std::vector<i64>(33, 1)}),
            "the input has 33 axes; at most 32 are allowed");
  EXPECT_EQ(objection_to({.lengths = {2, -3}}), "axis 1 has length -3; a length must be 0 or more");
  EXPECT_EQ(objection_to({.lengths = {two_to_24, two_to_24 + 1}}),
            "the lengths [16777216, 16777217] overflow: their product may be at most 2^48");
  EXPECT_EQ(objection_to({.lengths = {0, 4, i64{1} << 62}}),
            "the lengths [0, 4, 4611686018427387904] overflow: their product may be at most 2^48");
}

TEST(ProblemRefusals, Axes) {
  EXPECT_EQ(objection_to({.axes = {0}}), "axis 0 is out of range: an input of rank 0 has no axes");
  EXPECT_EQ(objection_to({.lengths = {2, 3}, .axes = {2}}),
            "axis 2 is out of range: an input of rank 2 has axes -2 to 1");
  EXPECT_EQ(objection_to({.lengths = {2, 3}, .axes = {-3}}),
            "axis -3 is out of range: an input of rank 2 has axes -2 to 1");
  EXPECT_EQ(objection_to({.lengths = {2, 3}, .axes = {1, -1}}),
            "axis 1 is repeated; each axis may be listed once");
}

TEST(ProblemRefusals, Strides) {
  EXPECT_EQ(objection_to({.lengths = {2, 3}, .strides = {1}}),
            "the input has 2 axes but 1 strides [1]; give one for each axis, or none");
  EXPECT_EQ(objection_to({.lengths = {2, 3}, .axes = {1}, .output_strides = {1, 0}}),
            "the output has 1 axes but 2 strides [1, 0]; give one for each axis, or none");
  EXPECT_EQ(objection_to({.lengths = {3}, .strides = {std::numeric_limits<i64>::min()}}),
            "the input's lengths [3] and strides [-9223372036854775808] overflow: they may span at "
            "most 2^59 elements");
  EXPECT_EQ(objection_to({.lengths = {2}, .axes = Axes::none(), .output_strides = {i64{1} << 59}}),
            "the output's lengths [2] and strides [576460752303423488] overflow: they may span at "
            "most 2^59 elements");
}

TEST(ProblemRefusals, OutputsThatOverlapThemselves) {
  EXPECT_EQ(objection_to({.lengths = {2, 3}, .axes = Axes::none(), .output_strides = {2, 1}}),
            "the output with lengths [2, 3] and strides [2, 1] overlaps itself; each element needs "
            "its own place");
  EXPECT_EQ(objection_to({.lengths = {2, 3},
                          .axes = {1},
                          .operations = {{.op = Op::max, .indices = true}},
                          .index_strides = {0}}),
            "the index output with lengths [2] and strides [0] overlaps itself; each element needs "
            "its own place");

  // The low bits keep all sums apart, which a search from the largest stride cannot see.
  Problem contrived{.lengths = std::vector<i64>(30, 2), .axes = Axes::none()};
  for (int i = 0; i < 30; ++i) contrived.output_strides.push_back((i64{1} << 40) + (i64{1} << i));
  EXPECT_TRUE(
      objection_to(contrived).ends_with("] may overlap itself; each element needs its own place"));
}

TEST(ProblemRefusals, NumberOfOperations) {
  EXPECT_EQ(refusal_of([] { static_cast<void>(cpu_engine().prepare({.lengths = {4}})); }),
            "the problem has 0 operations; it must have from 1 to 8");
  EXPECT_EQ(objection_to({.operations = std::vector<Operation>(9)}),
            "the problem has 9 operations; it must have from 1 to 8");
  EXPECT_EQ(refusal_of([] { output_type({.operations = {{Op::sum}}}, 1); }),
            "there is no operation 1; the problem has 1, counted from 0");
}

TEST(ProblemRefusals, Operations) {
  EXPECT_EQ(objection_to_operation({.accumulator = Type::i64}),
            "the accumulator i64 cannot hold a sum of f32 values; choose f32 or f64");
  EXPECT_EQ(objection_to_operation({.op = Op::argmax, .index_type = Type::u32}),
            "indices cannot be u32; choose i64 or i32");
  EXPECT_EQ(objection_to_operation({.op = Op::argmax, .indices = true}),
            "argmax returns no indices beside its values; only min, max and absmax do");
  EXPECT_EQ(objection_to_operation(
                {.op = Op::var, .correction = std::numeric_limits<double>::infinity()}),
            "the correction is inf; it must be finite");
  EXPECT_EQ(objection_to_operation({.output_type = Type::f8e5m2}),
            "f8e5m2 is an input type only; the output may have any other type");
  EXPECT_EQ(objection_to({.operations = {{Op::sum}, {Op::prod}}, .reproducible = true}),
            "prod has no reproducible mode; sum, min, max, absmax, mean, norm1, norm2, argmin, "
            "argmax, sumsq, logsum, logsumexp, var, std, all, any, count_nonzero, count and rms "
            "have one");
}

TEST(ProblemRefusals, Indices) {
  EXPECT_EQ(objection_to({.lengths = {2, 0}, .axes = {1}, .operations = {{Op::argmin}}}),
            "argmin over an axis of length 0 has no index; every reduced axis needs an element");
  const Operation narrow{.op = Op::min, .indices = true, .index_type = Type::i32};
  EXPECT_EQ(objection_to({.lengths = {(i64{1} << 31) + 1}, .operations = {narrow}}),
            "i32 cannot hold the indices of 2147483649 reduced elements; choose i64");
  EXPECT_EQ(objection_to({.lengths = {257}, .operations = {{Op::argmax, Type::u8}}}),
            "u8 cannot hold the indices of 257 reduced elements; choose i64");
}

TEST(ProblemRefusals, StopAtTheLimits) {
  const Operation narrow{.op = Op::min, .indices = true, .index_type = Type::i32};
  for (const Problem& problem : std::vector<Problem>{
           {.lengths = std::vector<i64>(32, 2), .operations = std::vector<Operation>(8)},
           {.lengths = {two_to_24, two_to_24}, .operations = {{Op::sum}}},
           {.lengths = {2}, .strides = {1 - (i64{1} << 59)}, .operations = {{Op::sum}}},
           {.lengths = {i64{1} << 31}, .operations = {narrow}},
           {.lengths = {256}, .operations = {{Op::argmax, Type::u8}}},
           {.lengths = {0, 0}, .axes = {1}, .operations = {{Op::argmin}}}}) {
    EXPECT_EQ(refusal_of([&] { checked(problem); }), "accepted");
  }
}

TEST(ProblemRefusals, CodesOutsideAnEnumeration) {
  EXPECT_EQ(objection_to({.type = Type{17}}),
            "17 is not the code of any type; codes run from 0 to 16");
  EXPECT_EQ(objection_to_operation({.output_type = Type{-1}}),
            "-1 is not the code of any type; codes run from 0 to 16");
  EXPECT_EQ(objection_to_operation({.op = Op::max, .accumulator = Type{40}}),
            "40 is not the code of any type; codes run from 0 to 16");
  const std::string no_such_op = "99 is not the code of any operation; codes run from 0 to " +
                                 std::to_string(all_ops.size() - 1);
  EXPECT_EQ(objection_to_operation({Op{99}}), no_such_op);
  EXPECT_EQ(refusal_of([] { name_of(Op{99}); }), no_such_op);
  EXPECT_EQ(refusal_of([] { name_of(Backend{3}); }),
            "3 is not the code of any back end; codes run from 0 to 2");
  EXPECT_EQ(objection_to({.nan = Nan{2}}),
            "2 is not a NaN policy; choose propagate (0) or omit (1)");
  EXPECT_EQ(objection_to({.ties = Ties{2}}), "2 is not a tie rule; choose first (0) or last (1)");
}

TEST(ProblemRefusals, Names) {
  EXPECT_EQ(refusal_of([] { backend_named("rocm"); }),
            "unknown back end 'rocm'; choose one of hip, cuda, cpu");
  EXPECT_EQ(refusal_of([] { type_named("{}"); }),
            "unknown type '{}'; choose one of f16, bf16, f32, f64, f8e4m3, f8e5m2, i8, i16, i32, "
            "i64, u8, u16, u32, u64, bool, f8e4m3fnuz, f8e5m2fnuz");
  EXPECT_TRUE(refusal_of([] {
                op_named("");
              }).starts_with("unknown operation ''; choose one of sum, prod, min"));
  EXPECT_EQ(refusal_of([] { op_named("amax"); }),
            "the operation 'amax' is ambiguous; choose 'max' (NumPy's amax) or 'absmax' (MIOpen's "
            "AMAX, the largest magnitude)");
  for (const Type type : all_types) EXPECT_EQ(type_named(name_of(type)), type);
  for (const Op op : all_ops) EXPECT_EQ(op_named(name_of(op)), op);
}

TEST(ProblemRefusals, Devices) {
  EXPECT_EQ(refusal_of([] { const Engine engine({.device = -1}); }),
            "device -1 does not exist; devices count from 0");
  EXPECT_EQ(refusal_of([] { const Engine engine({.backend = Backend{3}}); }),
            "back end 3 does not exist; there are hip, cuda and cpu");
}

}  // namespace
}  // namespace dynreduce::test
