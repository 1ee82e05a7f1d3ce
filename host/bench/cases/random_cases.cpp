#include <algorithm>
#include <array>

#include "host/bench/cases/cases.hpp"
#include "host/bench/cases/random_shapes.hpp"
#include "host/bench/cases/transforms.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

constexpr int random_case_count = 100;
constexpr Sizes medium_sizes{.least_bytes = 500'000, .most_bytes = 200'000'000};

using TypedOp = std::pair<Op, Type>;

/// Every operation but count, which need read nothing, on types that it is used with. The cases
/// take them in turn.
constexpr std::array<TypedOp, 34> random_computations{{
    {Op::sum, Type::f32},          {Op::sum, Type::f16},
    {Op::sum, Type::bf16},         {Op::sum, Type::i8},
    {Op::sum, Type::i32},          {Op::sum, Type::f8e4m3},
    {Op::mean, Type::f32},         {Op::mean, Type::bf16},
    {Op::mean, Type::u8},          {Op::prod, Type::f32},
    {Op::prod_nonzero, Type::f32}, {Op::min, Type::f16},
    {Op::min, Type::i16},          {Op::max, Type::f32},
    {Op::max, Type::u8},           {Op::absmax, Type::bf16},
    {Op::absmax, Type::f8e5m2},    {Op::norm1, Type::f16},
    {Op::norm2, Type::f32},        {Op::rms, Type::bf16},
    {Op::sumsq, Type::f16},        {Op::argmin, Type::i32},
    {Op::argmax, Type::f32},       {Op::argmax, Type::bf16},
    {Op::argmax, Type::u8},        {Op::logsum, Type::f32},
    {Op::logsumexp, Type::f32},    {Op::logsumexp, Type::bf16},
    {Op::var, Type::f32},          {Op::std, Type::f16},
    {Op::all, Type::boolean},      {Op::any, Type::boolean},
    {Op::count_nonzero, Type::i8}, {Op::count_nonzero, Type::f16},
}};

/// Few, since each has kernels of its own to compile. They span the sizes of elements and of
/// states, and the arithmetic for each element.
constexpr std::array<TypedOp, 14> calibrated_computations{{
    {Op::sum, Type::f32},
    {Op::sum, Type::f16},
    {Op::sum, Type::f64},
    {Op::mean, Type::bf16},
    {Op::sum, Type::i8},
    {Op::max, Type::f32},
    {Op::max, Type::u8},
    {Op::norm2, Type::f32},
    {Op::norm2, Type::f16},
    {Op::argmax, Type::f32},
    {Op::argmax, Type::bf16},
    {Op::var, Type::f32},
    {Op::var, Type::bf16},
    {Op::logsumexp, Type::f32},
}};

Case plain_case(int number, TypedOp computation, const Sizes& sizes, Draws& draws) {
  const auto [op, type] = computation;
  Case drawn{
      .suite = {},
      .name = fmt::format("{:02}-{}-{}", number, name_of(op), name_of(type)),
      .problem = {
          .type = type, .lengths = random_lengths(type, sizes, draws), .operations = {{op}}}};
  drawn.problem.axes = random_axes(static_cast<int>(drawn.problem.lengths.size()), draws);
  return drawn;
}

Case random_case(int number, const Sizes& sizes, Draws& draws) {
  Case drawn =
      plain_case(number, random_computations.at(number % random_computations.size()), sizes, draws);
  make_view_in_turn(drawn, number, draws);
  return drawn;
}

Case calibrated_case(int number, const Sizes& sizes, Draws& draws) {
  constexpr int kinds = calibrated_computations.size();
  Case drawn = plain_case(number, calibrated_computations.at(number % kinds), sizes, draws);
  make_view_in_turn(drawn, static_cast<int>(draws.below(10)), draws);
  return drawn;
}

struct PairedKind {
  const char* name;
  const char* operations;
  /// {0} is the input's type, {1} its shape, and {2} a shape that broadcasts to it.
  const char* operands;
};

constexpr int paired_case_count = 60;
constexpr std::array paired_types{Type::f32, Type::bf16, Type::f16};
constexpr std::array<PairedKind, 10> paired_kinds{{
    {"dot", "sum", "factor={0}:{1}"},
    {"masked-pool", "mean", "where=bool:{2}"},
    {"weighted-mean", "mean", "weights=f32:{2}"},
    {"masked-sum", "sum", "where=bool:{1}"},
    {"masked-max", "max", "where=bool:{1}"},
    {"allowed-argmax", "argmax", "where=bool:{2}"},
    {"mse", "mean((x-y)*(x-y))", "y={0}:{1}"},
    {"largest-difference", "absmax(x-y)", "y=f32:{1}"},
    {"bn-grad", "sum(x*(y-z))", "y={0}:{1} z={0}:{2}"},
    {"distances", "norm2(x-y)", "y={0}:{2}"},
}};

Case paired_case(int number, Type type, const Sizes& sizes, Draws& draws) {
  const PairedKind& kind = paired_kinds.at(number % paired_kinds.size());
  Problem problem{.type = type,
                  .lengths = random_lengths(type, sizes, draws),
                  .operations = operations_named(kind.operations)};
  const auto rank = static_cast<int>(problem.lengths.size());
  problem.axes = random_axes(rank, draws);
  std::vector<i64> broadcast = problem.lengths;
  for (const int axis : random_axes(rank, draws)) broadcast[axis] = 1;
  problem.operands =
      operands_named(fmt::format(fmt::runtime(kind.operands), name_of(type),
                                 joined(problem.lengths, "x"), joined(broadcast, "x")));
  return {{}, fmt::format("{:02}-{}-{}", number, kind.name, name_of(type)), std::move(problem)};
}

Case random_paired_case(int number, const Sizes& sizes, Draws& draws) {
  return paired_case(number, paired_types.at(number % paired_types.size()), sizes, draws);
}

/// Each kind keeps to one type, which spares two thirds of the kernels.
Case calibrated_paired_case(int number, const Sizes& sizes, Draws& draws) {
  const std::size_t kind = number % paired_kinds.size();
  return paired_case(number, paired_types.at(kind % paired_types.size()), sizes, draws);
}

/// The axes along which a transform's operands vary.
enum class Along {
  none,
  any,
  /// As in layer normalisation.
  reduced,
  /// As in batch normalisation.
  kept,
  /// As in group normalisation: the groups, and the channels of one.
  last_kept_and_first_reduced,
};

struct NormaliseKind {
  const char* name;
  Type type;
  const char* function;
  /// {0} is the input's type, and {1} the operands' shape.
  const char* operands = "";
  Along along = Along::none;
};

constexpr int normalise_case_count = 60;
constexpr const char* weight_and_bias = "weight={0}:{1} bias={0}:{1}";
/// Each has one type, since every further combination has kernels of its own to compile.
constexpr std::array<NormaliseKind, 10> normalise_kinds{{
    {"softmax", Type::bf16, "softmax"},
    {"softmax", Type::f32, "softmax"},
    {"masked-softmax", Type::f16, "softmax", "where=bool:{1}", Along::any},
    {"log-softmax", Type::f32, "log_softmax"},
    {"rms", Type::bf16, "rms_norm", "weight={0}:{1}", Along::reduced},
    {"layer", Type::bf16, "layer_norm", weight_and_bias, Along::reduced},
    {"group", Type::f16, "layer_norm", weight_and_bias, Along::last_kept_and_first_reduced},
    {"batch", Type::f32, "layer_norm", weight_and_bias, Along::kept},
    {"fp8", Type::bf16, "quantize(f8e4m3)"},
    {"cross-entropy", Type::bf16, "cross_entropy", "target=i64:{1}"},
}};

std::vector<i64> operand_lengths(const Problem& problem, Along along, Draws& draws) {
  const auto rank = static_cast<int>(problem.lengths.size());
  const std::vector<int>& reduced = problem.axes.list().value();
  std::vector<int> kept;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(reduced, axis) == 0) kept.push_back(axis);
  }
  std::vector<int> varying;
  if (along == Along::any) varying = random_axes(rank, draws);
  if (along == Along::reduced) varying = reduced;
  if (along == Along::kept) varying = kept;
  if (along == Along::last_kept_and_first_reduced) {
    varying.push_back(reduced.front());
    if (!kept.empty()) varying.push_back(kept.back());
  }
  std::vector<i64> lengths(rank, 1);
  for (const int axis : varying) lengths[axis] = problem.lengths[axis];
  return lengths;
}

Case normalise_case(int number, int turn, const Sizes& sizes, Draws& draws) {
  const NormaliseKind& kind = normalise_kinds.at(number % normalise_kinds.size());
  Case drawn{.suite = {},
             .name = fmt::format("{:02}-{}-{}", number, kind.name, name_of(kind.type)),
             .problem = {.type = kind.type, .lengths = random_lengths(kind.type, sizes, draws)}};
  Problem& problem = drawn.problem;
  const auto rank = static_cast<int>(problem.lengths.size());
  std::vector<i64> shape = problem.lengths;
  if (kind.function == name_of(Function::cross_entropy)) {
    const auto classes = static_cast<int>(draws.below(rank));
    problem.axes = {classes};
    shape.erase(shape.begin() + classes);
  } else {
    problem.axes = random_axes(rank, draws);
    shape = operand_lengths(problem, kind.along, draws);
  }
  problem.operands = operands_named(
      fmt::format(fmt::runtime(kind.operands), name_of(kind.type), joined(shape, "x")));
  make_view_in_turn(drawn, turn, draws);
  set_transform(problem, kind.function);
  return drawn;
}

Case random_normalise_case(int number, const Sizes& sizes, Draws& draws) {
  constexpr int kinds = normalise_kinds.size();
  // The turns shift with each round of the kinds, or the same three kinds would get all views.
  return normalise_case(number, number + number / kinds, sizes, draws);
}

/// As in real models: packed, and with neither few nor very many elements in a reduction. Each
/// round of the kinds takes the next of four layouts.
Case model_like_case(int number, const Sizes& sizes, Draws& draws) {
  enum Layout : std::uint8_t { whole_rows, odd_rows, whole_columns, any_axes };
  const auto layout = static_cast<Layout>(number / normalise_kinds.size() % 4);
  for (;;) {
    Case drawn = normalise_case(number, 0, sizes, draws);
    const Problem& problem = drawn.problem;
    const std::vector<int>& axes = problem.axes.list().value();
    const auto last = static_cast<int>(problem.lengths.size()) - 1;
    const i64 count = checked(problem).count;
    const bool has_axes = layout == any_axes ||
                          (layout == whole_columns ? axes.back() != last : axes.front() == last);
    const bool is_whole = problem.lengths.back() % 8 == 0;
    if (has_axes && is_whole == (layout != odd_rows) && count >= 64 && count <= 1 << 20)
      return drawn;
  }
}

using Draw = Case (*)(int number, const Sizes& sizes, Draws& draws);

/// Appends so many cases, which are numbered on from those that are there.
void draw_cases(std::vector<Case>& cases, const char* suite, int count, Draw draw,
                const Sizes& sizes, Draws& draws) {
  for (const std::size_t end = cases.size() + count; cases.size() < end;) {
    Case drawn = draw(static_cast<int>(cases.size()), sizes, draws);
    drawn.suite = suite;
    if (is_within(sizes, drawn)) cases.push_back(std::move(drawn));
  }
}

std::vector<Case> suite_of(const char* suite, int count, Draw draw, const Sizes& sizes,
                           std::uint64_t seed) {
  Draws draws(seed);
  std::vector<Case> cases;
  draw_cases(cases, suite, count, draw, sizes, draws);
  return cases;
}

}  // namespace

std::vector<Case> random_cases(std::uint64_t seed) {
  return suite_of("random", random_case_count, random_case, {}, seed);
}

std::vector<Case> medium_cases(std::uint64_t seed) {
  return suite_of("medium", random_case_count, random_case, medium_sizes, seed);
}

std::vector<Case> random_paired_cases(std::uint64_t seed) {
  return suite_of("random-paired", paired_case_count, random_paired_case, {}, seed);
}

std::vector<Case> random_normalise_cases(std::uint64_t seed) {
  return suite_of("random-normalise", normalise_case_count, random_normalise_case, {}, seed);
}

std::vector<Case> calibration_cases(std::uint64_t seed) {
  struct Part {
    Draw draw;
    int count;
    Sizes sizes;
  };
  constexpr i64 mebibyte = 1 << 20;
  constexpr Sizes large_and_round{64 * mebibyte, 256 * mebibyte, true};
  std::vector<Part> parts{{model_like_case, 360, large_and_round}};
  for (const bool round : {false, true}) {
    parts.insert(parts.end(), {{calibrated_case, 70, {mebibyte / 32, 2 * mebibyte, round}},
                               {calibrated_case, 210, {2 * mebibyte, 64 * mebibyte, round}},
                               {calibrated_case, 84, {64 * mebibyte, 512 * mebibyte, round}},
                               {calibrated_paired_case, 100, {2 * mebibyte, 256 * mebibyte, round}},
                               {random_normalise_case, 70, {4 * mebibyte, 256 * mebibyte, round}}});
  }
  // Apart from the seeds of the other suites, whose figures are of shapes that were not fitted to.
  Draws draws(~seed);
  std::vector<Case> cases;
  for (const Part& part : parts)
    draw_cases(cases, "calibration", part.count, part.draw, part.sizes, draws);
  return cases;
}

}  // namespace dynreduce::bench
