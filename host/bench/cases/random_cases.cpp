#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "host/bench/cases/cases.hpp"
#include "host/bench/cases/draws.hpp"
#include "host/bench/cases/transforms.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

constexpr int random_case_count = 100;
constexpr i64 least_input_bytes = i64{1} << 24;
constexpr i64 most_input_bytes = i64{1} << 30;

/// Every operation but count, which need read nothing, on types that it is used with. The cases
/// take them in turn.
constexpr std::array<std::pair<Op, Type>, 34> random_computations{{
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

i64 prime_from(i64 n) {
  for (i64 divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return prime_from(n + 1);
  }
  return n;
}

/// A third are prime and a third odd; the rest are powers of two or anything.
i64 random_length_near(double size, Draws& draws) {
  const i64 length = std::max<i64>(2, std::llround(size));
  const i64 kind = draws.below(6);
  if (kind < 2) return prime_from(length);
  if (kind < 4) return length | 1;
  return kind == 4 ? power_of_two_below(length) : length;
}

std::vector<i64> random_lengths(Type type, Draws& draws) {
  const double range = static_cast<double>(most_input_bytes) / least_input_bytes;
  const double bytes = least_input_bytes * std::pow(range, draws.fraction());
  const double elements = bytes / static_cast<double>(size_of(type));
  std::vector<double> shares(2 + draws.below(4));
  for (double& share : shares) share = draws.fraction();
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  std::vector<i64> lengths(shares.size());
  for (std::size_t i = 0; i < shares.size(); ++i) {
    lengths[i] = random_length_near(std::pow(elements, shares[i] / total), draws);
  }
  return lengths;
}

std::vector<int> random_axes(int rank, Draws& draws) {
  const i64 set = 1 + draws.below((1 << rank) - 1);
  std::vector<int> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if ((set >> axis & 1) != 0) axes.push_back(axis);
  }
  return axes;
}

/// Makes the input a view of a packed tensor whose axes may be in another order, and longer.
void make_random_view(Case& drawn, bool transposed, bool sliced, Draws& draws) {
  const std::vector<i64>& lengths = drawn.problem.lengths;
  std::vector<int> inner_first(lengths.size());
  std::iota(inner_first.rbegin(), inner_first.rend(), 0);
  while (transposed && std::ranges::is_sorted(inner_first, std::greater())) {
    draws.shuffle(inner_first);
  }
  // Slicing only the outermost axis could leave the view packed.
  const int surely_sliced = inner_first[draws.below(std::ssize(lengths) - 1)];
  drawn.problem.strides.resize(lengths.size());
  i64 stride = 1;
  for (const int axis : inner_first) {
    const bool slice = sliced && (axis == surely_sliced || draws.below(4) == 0);
    const i64 step = slice && draws.below(4) == 0 ? 2 : 1;
    const i64 margin = slice && step == 1 ? 1 + draws.below(lengths[axis] / 2) : 0;
    drawn.offset += draws.below(margin + step) * stride;
    drawn.problem.strides[axis] = step * stride;
    stride *= lengths[axis] * step + margin;
  }
}

bool within_random_limits(const Case& drawn) {
  const Reduction reduction = checked(drawn.problem);
  const i64 bytes =
      reduction.outputs * reduction.count * static_cast<i64>(size_of(drawn.problem.type));
  return bytes >= least_input_bytes && bytes <= most_input_bytes &&
         output_sizes(drawn.problem).front() <= most_input_bytes &&
         storage_bytes(drawn) <= 2 * most_input_bytes;
}

/// Of every ten turns, one is transposed, one sliced and one both. The name then says so.
void make_view_in_turn(Case& drawn, int turn, Draws& draws) {
  const bool transposed = turn % 10 == 2 || turn % 10 == 9;
  const bool sliced = turn % 10 == 5 || turn % 10 == 9;
  if (transposed) drawn.name += "-transposed";
  if (sliced) drawn.name += "-sliced";
  if (transposed || sliced) make_random_view(drawn, transposed, sliced, draws);
}

Case random_case(int number, Draws& draws) {
  const auto [op, type] = random_computations[number % random_computations.size()];
  Case drawn{
      .suite = "random",
      .name = fmt::format("{:02}-{}-{}", number, name_of(op), name_of(type)),
      .problem = {.type = type, .lengths = random_lengths(type, draws), .operations = {{op}}}};
  drawn.problem.axes = random_axes(static_cast<int>(drawn.problem.lengths.size()), draws);
  make_view_in_turn(drawn, number, draws);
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

Case random_paired_case(int number, Draws& draws) {
  const PairedKind& kind = paired_kinds.at(number % paired_kinds.size());
  const Type type = paired_types.at(number % paired_types.size());
  Problem problem{.type = type,
                  .lengths = random_lengths(type, draws),
                  .operations = operations_named(kind.operations)};
  const auto rank = static_cast<int>(problem.lengths.size());
  problem.axes = random_axes(rank, draws);
  std::vector<i64> broadcast = problem.lengths;
  for (const int axis : random_axes(rank, draws)) broadcast[axis] = 1;
  problem.operands =
      operands_named(fmt::format(fmt::runtime(kind.operands), name_of(type),
                                 joined(problem.lengths, "x"), joined(broadcast, "x")));
  return {"random-paired", fmt::format("{:02}-{}-{}", number, kind.name, name_of(type)),
          std::move(problem)};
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

Case random_normalise_case(int number, Draws& draws) {
  constexpr int kinds = normalise_kinds.size();
  const NormaliseKind& kind = normalise_kinds.at(number % kinds);
  Case drawn{.suite = "random-normalise",
             .name = fmt::format("{:02}-{}-{}", number, kind.name, name_of(kind.type)),
             .problem = {.type = kind.type, .lengths = random_lengths(kind.type, draws)}};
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
  // The turns shift with each round of the kinds, or the same three kinds would get all views.
  make_view_in_turn(drawn, number + number / kinds, draws);
  set_transform(problem, kind.function);
  return drawn;
}

std::vector<Case> cases_within_limits(std::size_t count, Case (*draw)(int, Draws&),
                                      std::uint64_t seed) {
  Draws draws(seed);
  std::vector<Case> cases;
  while (cases.size() < count) {
    Case drawn = draw(static_cast<int>(cases.size()), draws);
    if (within_random_limits(drawn)) cases.push_back(std::move(drawn));
  }
  return cases;
}

}  // namespace

std::vector<Case> random_cases(std::uint64_t seed) {
  return cases_within_limits(random_case_count, random_case, seed);
}

std::vector<Case> random_paired_cases(std::uint64_t seed) {
  return cases_within_limits(paired_case_count, random_paired_case, seed);
}

std::vector<Case> random_normalise_cases(std::uint64_t seed) {
  return cases_within_limits(normalise_case_count, random_normalise_case, seed);
}

}  // namespace dynreduce::bench
