// Texts of user-defined operations that several tests share.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>

#include "host/bench/modes/own_norm1.hpp"
#include "host/reference/verify.hpp"

namespace dynreduce::test {

using bench::own_norm1;

/// The least of `x == 0 ? c : -x`, or else `none`. Its State has at most 16 bytes, and a gap.
inline constexpr const char* own_flipped_min = R"(
inline Real flipped(Real x, Real c) { return x == 0 ? c : -x; }

struct Reduction {
  struct State {
    Real least;
    bool seen;
  };
  static State identity() { return {0, false}; }
  static State add(State s, Value x, Parameters p) { return merge(s, {flipped(x, p.c), true}); }
  static State merge(State a, State b) {
    return !a.seen ? b : !b.seen ? a : State{min(a.least, b.least), true};
  }
  static Real finish(State s, Parameters p) { return s.seen ? s.least : p.none; }
};  // A last line without its end)";

/// Expressions of further inputs. They round once at most, so the host gets the very same values.
inline constexpr const char* difference_text = "x - y";
inline constexpr const char* choice_text = "x > y ? z : y > 0 ? u : x";

/// One of those as the reference takes it, or nothing for any other text.
inline reference::Expression host_expression(const Problem& problem, const std::string& text) {
  const auto array = [&](const char* name) {
    return 1 + std::ranges::find(problem.operands, name, &Operand::name) - problem.operands.begin();
  };
  if (text == difference_text) return [y = array("y")](auto at) { return at[0] - at[y]; };
  if (text != choice_text) return {};
  return [y = array("y"), z = array("z"), u = array("u")](auto at) {
    return at[0] > at[y] ? at[z] : at[y] > 0 ? at[u] : at[0];
  };
}

/// Every maths function. The first `exact_calls` give the same bits on every device.
inline constexpr std::array maths_calls{
    "abs(x)",   "min(x, 1)",    "max(x, 1)", "sqrt(x)",  "floor(x)",    "ceil(x)",
    "trunc(x)", "rint(x)",      "isnan(x)",  "isinf(x)", "isfinite(x)", "copysign(2, x)",
    "exp(x)",   "exp2(x)",      "expm1(x)",  "log(x)",   "log2(x)",     "log10(x)",
    "log1p(x)", "pow(x, 1.5F)", "sin(x)",    "cos(x)",   "tanh(x)",     "erf(x)"};
inline constexpr std::size_t exact_calls = 12;

/// An expression that makes the call whose number is the parameter `call`.
inline std::string any_maths_call() {
  std::string text;
  for (std::size_t i = 0; i < maths_calls.size(); ++i) {
    text += fmt::format("call == {} ? {} :\n", i, maths_calls.at(i));
  }
  return text + "nan()";
}

}  // namespace dynreduce::test
