// The reference allows what the accuracy rules allow, and no more.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "host/reference/elements.hpp"
#include "host/reference/verify.hpp"

namespace dynreduce::reference {
namespace {

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

template <class Value>
std::uint64_t bits_as(Type type, Value value) {
  std::uint64_t bits = 0;
  if constexpr (std::is_same_v<Value, double>) {
    store_real(type, value, &bits);
  } else {
    store_whole(type, value, &bits);
  }
  return bits;
}

TEST(Conversion, RoundsToNearestEvenAndOverflowsToInfinity) {
  EXPECT_EQ(bits_as(Type::f16, 2049.0), 0x6800);
  EXPECT_EQ(bits_as(Type::f16, 2051.0), 0x6802);
  EXPECT_EQ(bits_as(Type::f16, 2049.0000001), 0x6801);
  EXPECT_EQ(bits_as(Type::f16, 65519.9), 0x7bff);
  EXPECT_EQ(bits_as(Type::f16, -65520.0), 0xfc00);
  EXPECT_EQ(bits_as(Type::f16, 0x1p-25), 0);
  EXPECT_EQ(bits_as(Type::f16, 0x1.1p-25), 1);
  EXPECT_EQ(bits_as(Type::bf16, 1e39), 0x7f80);
  EXPECT_EQ(bits_as(Type::f8e4m3, 464.0), 0x7e);
  EXPECT_EQ(bits_as(Type::f8e4m3, 465.0), 0x7f);
  EXPECT_EQ(bits_as(Type::f8e5m2, 57344.0), 0x7b);
  EXPECT_EQ(bits_as(Type::f8e4m3fnuz, 240.0), 0x7f);
  EXPECT_EQ(bits_as(Type::f8e4m3fnuz, -0x1p-10), 0x81);
  EXPECT_EQ(bits_as(Type::f8e5m2fnuz, 57344.0), 0x7f);
  EXPECT_EQ(bits_as(Type::f8e5m2fnuz, -0.0), 0);
  // Through a double, this would become a tie and round down.
  EXPECT_EQ(bits_as(Type::bf16, (Whole{257} << 54) + 1), 0x5e81);
}

TEST(Conversion, TruncatesAndSaturatesToIntegers) {
  EXPECT_EQ(bits_as(Type::i8, -1.9), 0xff);
  EXPECT_EQ(bits_as(Type::i8, 128.0), 0x7f);
  EXPECT_EQ(bits_as(Type::u16, -inf), 0);
  EXPECT_EQ(bits_as(Type::i32, nan), 0);
  EXPECT_EQ(bits_as(Type::i64, 0x1p63), 0x7fffffffffffffff);
  EXPECT_EQ(bits_as(Type::u64, Whole{-5}), 0);
  EXPECT_EQ(bits_as(Type::boolean, nan), 1);
}

TEST(Conversion, KeepsEverySmallFloat) {
  for (const auto& [type, nan_codes] : {std::pair{Type::f16, 2046},
                                        {Type::bf16, 254},
                                        {Type::f8e4m3, 2},
                                        {Type::f8e5m2, 6},
                                        {Type::f8e4m3fnuz, 1},
                                        {Type::f8e5m2fnuz, 1}}) {
    int nans = 0;
    for (std::uint64_t code = 0; code >> (8 * size_of(type)) == 0; ++code) {
      const double value = load_real(type, &code);
      nans += std::isnan(value) ? 1 : 0;
      ASSERT_TRUE(std::isnan(value) || bits_as(type, value) == code) << code;
    }
    EXPECT_EQ(nans, nan_codes);
  }
}

/// Whether that is an allowed result for all of the elements.
bool allows(Problem problem, const std::vector<double>& elements, double result, double alpha = 1,
            double beta = 0, double earlier = 0) {
  problem.lengths = {std::ssize(elements)};
  std::vector<std::uint64_t> input(elements.size());
  convert(Type::f64, elements.data(), problem.type, input.data(), elements.size());
  const std::uint64_t value = bits_as(output_type(problem), result);
  const std::uint64_t before = bits_as(output_type(problem), earlier);
  const Outcome outcome{&value, nullptr, alpha, beta, &before};
  return verify(problem, input.data(), {&outcome, 1})[0].passed();
}

Problem asking(Op op, Type type = Type::f32, std::optional<Type> output = {}) {
  return {.type = type, .operations = {{op, output}}};
}

TEST(Reference, KnowsEachOperation) {
  const std::vector<double> elements{3, -4, 0, 12, -4, 12};
  const double variance = (329 - 19.0 * 19 / 6) / 6;
  const double exponentials = std::exp(3) + 2 * std::exp(-4) + 1 + 2 * std::exp(12);
  const std::vector<std::pair<Op, double>> results{{Op::sum, 19},
                                                   {Op::prod, 0},
                                                   {Op::min, -4},
                                                   {Op::max, 12},
                                                   {Op::absmax, 12},
                                                   {Op::mean, 19.0 / 6},
                                                   {Op::norm1, 35},
                                                   {Op::norm2, std::sqrt(329)},
                                                   {Op::prod_nonzero, 6912},
                                                   {Op::argmin, 1},
                                                   {Op::argmax, 3},
                                                   {Op::sumsq, 329},
                                                   {Op::logsum, std::log(19)},
                                                   {Op::logsumexp, std::log(exponentials)},
                                                   {Op::var, variance},
                                                   {Op::std, std::sqrt(variance)},
                                                   {Op::all, 0},
                                                   {Op::any, 1},
                                                   {Op::count_nonzero, 5},
                                                   {Op::count, 6},
                                                   {Op::rms, std::sqrt(329.0 / 6)}};
  for (const auto& [op, result] : results) {
    for (const Type type : {Type::f16, Type::f32, Type::f64, Type::i8}) {
      const Problem problem = asking(op, type, Type::f64);
      const double beyond = type == Type::f16 || type == Type::f32 ? 3e-5 : 1e-12;
      const double miss = beyond * std::max(std::abs(result), 1.0);
      SCOPED_TRACE(std::string(name_of(op)) + " of " + std::string(name_of(type)));
      EXPECT_TRUE(allows(problem, elements, result));
      for (const double wrong : {result + miss, result - miss, nan, inf}) {
        EXPECT_FALSE(allows(problem, elements, wrong)) << wrong;
      }
    }
  }
}

TEST(Reference, AllowsASumItsShareOfTheMagnitudesAndOneConversion) {
  EXPECT_TRUE(allows(asking(Op::sum), {5e4, -5e4}, 0.99));
  EXPECT_FALSE(allows(asking(Op::sum), {5e4, -5e4}, 1.01));
  EXPECT_TRUE(allows(asking(Op::sum, Type::f16), {2048, 0.9}, 2048));
  EXPECT_FALSE(allows(asking(Op::sum, Type::f16), {2048, 0.9}, 2050));
  EXPECT_TRUE(allows(asking(Op::sum, Type::f16), {6e4, 6e4}, inf));
  EXPECT_FALSE(allows(asking(Op::sum, Type::f16), {6e4, 6e4}, 65504));
  EXPECT_FALSE(allows(asking(Op::norm2), {2e30, 2e30}, inf));
  EXPECT_FALSE(allows(asking(Op::norm2), {2e-30, 2e-30}, 0));
  EXPECT_TRUE(allows(asking(Op::max, Type::f32, Type::i32), {1, 3}, 1, 2, -0.5, 10));
  EXPECT_FALSE(allows(asking(Op::max, Type::f32, Type::i32), {1, 3}, 0, 2, -0.5, 10));
}

TEST(Reference, AllowsNoOverflowUnderflowOrRoundingOnTheWay) {
  struct Case {
    Problem problem;
    std::vector<double> elements;
    double right;
    double wrong;
  };
  constexpr double most = std::numeric_limits<float>::max();
  for (const Case& one : std::vector<Case>{
           {asking(Op::mean), {3e38, 3e38}, 3e38, inf},
           {asking(Op::mean), {most, most}, most, inf},
           {asking(Op::sum), {3e38, 3e38, -3e38, -3e38}, 0, nan},
           {asking(Op::sum, Type::f32, Type::f64), {3e38, 3e38}, 6e38, inf},
           {asking(Op::logsum, Type::f64), {1e308, 1e308}, std::log(2) + std::log(1e308), inf},
           {asking(Op::std), {4e30, -4e30}, 4e30, inf},
           {asking(Op::std), {1e-25, -1e-25}, 1e-25, 0},
           {asking(Op::sumsq, Type::f32, Type::f64), {1e-25}, 1e-50, 0},
           {asking(Op::logsumexp), {0, -20}, std::exp(-20), 0},
           {asking(Op::sum, Type::i64, Type::i32), {0x1p62, 0x1p62}, 0x1p31, -0x1p31},
           {asking(Op::sum, Type::f32, Type::i64), {0x1p24, 1}, 0x1p24 + 1, 0x1p24 + 2}}) {
    SCOPED_TRACE(name_of(one.problem.operations[0].op));
    EXPECT_TRUE(allows(one.problem, one.elements, one.right));
    EXPECT_FALSE(allows(one.problem, one.elements, one.wrong));
  }
}

TEST(Reference, FollowsThePoliciesForNanTiesAndZeros) {
  Problem problem = asking(Op::argmax);
  EXPECT_TRUE(allows(problem, {inf, nan, nan}, 1));
  EXPECT_TRUE(allows(problem, {-0.0, 0.0}, 0));
  problem.ties = Ties::last;
  EXPECT_TRUE(allows(problem, {inf, nan, nan}, 2));
  problem.nan = Nan::omit;
  EXPECT_TRUE(allows(problem, {7, 7, nan}, 1));
  EXPECT_TRUE(allows(problem, {nan, nan}, 0));
  problem.operations = {{Op::mean}};
  EXPECT_TRUE(allows(problem, {1, nan, 2}, 1.5));
  problem.operations = {{Op::min}};
  EXPECT_TRUE(allows(problem, {nan}, nan));
  EXPECT_TRUE(allows(problem, {}, inf));
  EXPECT_TRUE(allows(problem, {0.0, -0.0, 0.0}, 0.0));
  problem.reproducible = true;
  EXPECT_FALSE(allows(problem, {0.0, -0.0, 0.0}, 0.0));
  EXPECT_TRUE(allows(problem, {0.0, -0.0, 0.0}, -0.0));
}

TEST(Reference, ReportsTheFirstMismatchAndItsOwnResults) {
  const Problem problem{
      .lengths = {2, 3, 2}, .axes = {2, 0}, .operations = {{.op = Op::max, .indices = true}}};
  const std::array<float, 12> input{0, 9, 0, 0, 0, 0, 0, 0, 8, 0, 0, 7};
  const std::array<float, 3> values{9, 8.5, 5};
  const std::array<std::int64_t, 3> indices{2, 1, 0};
  std::array<float, 3> expected{};
  std::array<std::int64_t, 3> expected_indices{};
  const Outcome outcome{.values = values.data(),
                        .indices = indices.data(),
                        .expected_values = expected.data(),
                        .expected_indices = expected_indices.data()};
  const Verdict verdict = verify(problem, input.data(), {&outcome, 1})[0];
  EXPECT_EQ(failure_text(verdict),
            "2 wrong values, the first at output 1 (expected 8, got 8.5); "
            "1 wrong index at output 2 (expected 3, got 0)");
  EXPECT_EQ(verdict.total_difference, 2.5);
  EXPECT_EQ(verdict.largest_difference, 2);
  EXPECT_EQ(expected, (std::array<float, 3>{9, 8, 7}));
  EXPECT_EQ(expected_indices, (std::array<std::int64_t, 3>{2, 1, 3}));
}

}  // namespace
}  // namespace dynreduce::reference
