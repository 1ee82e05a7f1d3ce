#include <array>
#include <cmath>

#include "host/bench/cases/cases.hpp"
#include "host/bench/cases/draws.hpp"

namespace dynreduce::bench {
namespace {

/// Each meets each mix once.
constexpr std::array<std::pair<Op, Type>, 6> ragged_computations{{{Op::sum, Type::f32},
                                                                  {Op::max, Type::f32},
                                                                  {Op::mean, Type::bf16},
                                                                  {Op::sum, Type::f16},
                                                                  {Op::argmax, Type::f32},
                                                                  {Op::var, Type::f32}}};
constexpr std::array all_mixes{Mix::equal, Mix::uniform, Mix::power, Mix::sparse, Mix::giant};

/// With every order of magnitude equally likely.
i64 size_between(double least, double most, Draws& draws) {
  return std::llround(least * std::pow(most / least, draws.fraction()));
}

Case random_ragged_case(std::size_t number, Draws& draws) {
  const auto [op, type] = ragged_computations.at(number % ragged_computations.size());
  const i64 elements = size_between(0x1p24, 0x1p30, draws) / static_cast<i64>(size_of(type));
  i64 width = draws.below(2) == 0 ? 1 : size_between(2, 1024, draws);
  if (draws.below(2) == 0) width = power_of_two_below(width);
  const i64 rows = elements / width;
  Case drawn{.suite = "random-ragged",
             .name = fmt::format("{:02}-{}-{}", number, name_of(op), name_of(type)),
             .problem = {.type = type, .lengths = {rows}, .axes = {0}, .operations = {{op}}},
             .raggedness = {.offsets_type = draws.below(2) == 0 ? Type::i64 : Type::i32,
                            .mix = all_mixes.at(number % all_mixes.size()),
                            .mean_length = size_between(2, 4096, draws)}};
  if (width > 1) drawn.problem.lengths.push_back(width);
  make_ragged(drawn.problem, drawn.raggedness);
  return drawn;
}

}  // namespace

std::vector<Case> random_ragged_cases(std::uint64_t seed) {
  Draws draws(seed);
  std::vector<Case> cases;
  while (cases.size() < ragged_computations.size() * all_mixes.size())
    cases.push_back(random_ragged_case(cases.size(), draws));
  return cases;
}

}  // namespace dynreduce::bench
