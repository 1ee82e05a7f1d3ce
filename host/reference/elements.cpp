#include "elements.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "formats.hpp"

namespace dynreduce::reference {
namespace {

constexpr int double_bias = 1023;
constexpr int double_fraction_bits = 52;

double two_to_the(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + double_bias)
                               << double_fraction_bits);
}

int lowest_exponent(const FloatFormat& format) {
  return (format.unsigned_zero ? 1 : 2) - (1 << (format.exponent_bits - 1));
}
int sign_position(const FloatFormat& format) { return format.fraction_bits + format.exponent_bits; }

/// Dropped bits leave the lowest one set, so that a later rounding sees no false tie.
double rounded_to_odd(Whole value) {
  Whole magnitude = value < 0 ? -value : value;
  int shifts = 0;
  for (; magnitude >> (double_fraction_bits + 1) != 0; ++shifts) {
    magnitude = (magnitude >> 1) | (magnitude & 1);
  }
  const double real = static_cast<double>(static_cast<std::int64_t>(magnitude));
  return (value < 0 ? -real : real) * two_to_the(shifts);
}

template <class Element>
Element converted(double value) {
  if constexpr (std::is_same_v<Element, BoolByte>) {
    return BoolByte(value != 0);
  } else if constexpr (std::is_integral_v<Element>) {
    using Limits = std::numeric_limits<Element>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::lowest())) return Limits::lowest();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    return static_cast<Element>(value);
  } else {
    return static_cast<Element>(value);
  }
}

template <class Element>
Element converted(Whole value) {
  if constexpr (std::is_same_v<Element, BoolByte>) {
    return BoolByte(value != 0);
  } else if constexpr (std::is_integral_v<Element>) {
    using Limits = std::numeric_limits<Element>;
    return static_cast<Element>(std::clamp<Whole>(value, Limits::lowest(), Limits::max()));
  } else if constexpr (std::is_same_v<Element, double>) {
    return static_cast<double>(value);
  } else {
    return static_cast<Element>(rounded_to_odd(value));
  }
}

template <class Value>
void store_converted(Type type, Value value, void* data, std::int64_t index) {
  visit_type(type, [&]<class Element>(Element) {
    const auto element = converted<Element>(value);
    std::memcpy(static_cast<char*>(data) + index * std::int64_t{sizeof(Element)}, &element,
                sizeof(Element));
  });
}

}  // namespace

unsigned encode(const FloatFormat& format, double value) {
  const unsigned sign = (std::signbit(value) ? 1U : 0U) << sign_position(format);
  if (std::isnan(value)) return sign | format.nan_code;
  const double magnitude = std::min(std::abs(value), 0x1p200);
  const int own_exponent =
      static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> double_fraction_bits) -
      double_bias;
  const int exponent = std::max(own_exponent, lowest_exponent(format));
  // Adding 2^52 rounds to a whole number, ties to even. A carry moves on into the exponent.
  const double steps = (magnitude * two_to_the(format.fraction_bits - exponent) + 0x1p52) - 0x1p52;
  const auto binade = static_cast<unsigned>(exponent - lowest_exponent(format));
  const unsigned code = std::min((binade << format.fraction_bits) + static_cast<unsigned>(steps),
                                 format.overflow_code);
  return format.unsigned_zero && code == 0 ? 0 : sign | code;
}

double decode(const FloatFormat& format, unsigned code) {
  const unsigned magnitude = code & ((1U << sign_position(format)) - 1);
  const double sign = 1.0 - 2.0 * (code >> sign_position(format));
  if (magnitude >= format.overflow_code || code == format.nan_code) {
    const bool infinite = magnitude == format.overflow_code && magnitude != format.nan_code;
    return infinite ? sign * HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  }
  const unsigned binade = std::max(magnitude >> format.fraction_bits, 1U) - 1;
  const unsigned steps = magnitude - (binade << format.fraction_bits);
  return sign * steps *
         two_to_the(static_cast<int>(binade) + lowest_exponent(format) - format.fraction_bits);
}

double load_real(Type type, const void* data, std::int64_t index) {
  return visit_type(type, [&]<class Element>(Element) {
    return static_cast<double>(element_at<Element>(data, index));
  });
}

Whole load_whole(Type type, const void* data, std::int64_t index) {
  return visit_type(type, [&]<class Element>(Element) -> Whole {
    const auto element = element_at<Element>(data, index);
    if constexpr (is_whole<Element>) {
      return static_cast<Whole>(element);
    } else {
      return converted<std::int64_t>(static_cast<double>(element));
    }
  });
}

void store_real(Type type, double value, void* data, std::int64_t index) {
  store_converted(type, value, data, index);
}

void store_whole(Type type, Whole value, void* data, std::int64_t index) {
  store_converted(type, value, data, index);
}

double as_real(Type type, double value) {
  return visit_type(
      type, [&]<class Element>(Element) { return static_cast<double>(converted<Element>(value)); });
}

Whole as_whole(Type type, double value) {
  std::uint64_t element = 0;
  store_real(type, value, &element);
  return load_whole(type, &element);
}

void convert(Type from, const void* source, Type to, void* destination, std::size_t count) {
  const bool wholes = holds_wholes(from);
  for (std::int64_t i = 0; i < static_cast<std::int64_t>(count); ++i) {
    if (wholes) {
      store_whole(to, load_whole(from, source, i), destination, i);
    } else {
      store_real(to, load_real(from, source, i), destination, i);
    }
  }
}

std::string element_text(Type type, const void* data, std::int64_t index) {
  if (holds_wholes(type)) return fmt::format("{}", load_whole(type, data, index));
  const double value = load_real(type, data, index);
  return type == Type::f64 ? fmt::format("{}", value)
                           : fmt::format("{}", static_cast<float>(value));
}

}  // namespace dynreduce::reference
