// The users' texts in the tests of transforms, and what the reference takes in their place. Each
// rounds once at most, so that no step can overflow on the device and not on the host.
#pragma once

#include <cmath>
#include <string>

#include "host/reference/transforms.hpp"
#include "support/user_texts.hpp"

namespace dynreduce::test {

/// Of every parameter called `limit`, and of every one called `step`.
inline constexpr double limit_value = 1.5;
inline constexpr int step_value = -7;

/// For the results mean, top and bottom, and the inputs y and z.
inline constexpr const char* sorting_text = "x > mean ? top - x : y > limit ? bottom : z";
/// For the results gap and many, and the input y.
inline constexpr const char* counting_text = "x > y ? many : gap * step";
/// For the results at and top.
inline constexpr const char* marking_text = "x == top ? at : -1";
/// For the results total and many. It traps on a host if it sees padding or an element that is left
/// out.
inline constexpr const char* dividing_text = "total % x + step * many";
/// For the results a, b and c, of any types.
inline constexpr const char* picking_text = "x > 1 ? double(a) : x > 0 ? double(b) : double(c)";

inline constexpr const char* own_count_above = R"(
struct Reduction {
  using State = int;
  static State identity() { return 0; }
  static State add(State s, Value x, Parameters p) { return s + (x > p.limit ? 1 : 0); }
  static State merge(State a, State b) { return a + b; }
  static Real finish(State s, Parameters p) { return s; }
};)";

/// The further inputs come first among the operands, in the order given above.
inline reference::MapExpression host_map(const std::string& text) {
  if (text == sorting_text) {
    return [](auto at, auto of) {
      return at[0] > of[0] ? of[1] - at[0] : at[1] > limit_value ? of[2] : at[2];
    };
  }
  if (text == counting_text)
    return [](auto at, auto of) { return at[0] > at[1] ? of[1] : of[0] * step_value; };
  if (text == marking_text) return [](auto at, auto of) { return at[0] == of[1] ? of[0] : -1; };
  if (text == picking_text)
    return [](auto at, auto of) { return of[at[0] > 1 ? 0 : at[0] > 0 ? 1 : 2]; };
  if (text != dividing_text) return {};
  return [](auto at, auto of) { return std::fmod(of[0], at[0]) + step_value * of[1]; };
}

}  // namespace dynreduce::test
