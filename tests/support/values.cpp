#include "support/values.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "core/type_table.hpp"
#include "host/reference/elements.hpp"

namespace dynreduce::test {
namespace {

/// The powers of two that the type holds.
struct Exponents {
  i64 least;
  i64 most;
};

Exponents exponents_of(Type type) {
  switch (type) {
    case Type::f8e4m3:
      return {-9, 7};
    case Type::f8e5m2:
      return {-16, 14};
    case Type::f8e4m3fnuz:
      return {-10, 6};
    case Type::f8e5m2fnuz:
      return {-17, 14};
    case Type::f16:
      return {-24, 14};
    case Type::bf16:
      return {-133, 126};
    case Type::f32:
      return {-149, 126};
    case Type::f64:
      return {-1074, 1022};
    default:
      return {0, exact_bits(type) - 1};
  }
}

double with_exponent(Random& random, i64 least, i64 most) {
  const auto exponent = static_cast<int>(random.between(least, most));
  const double sign = random.sign();
  return sign * std::ldexp(1 + random.fraction(), exponent);
}

struct Draw {
  Random& random;
  Exponents exponents;
  /// The same for the whole tensor: a number of any size that the type holds, and a moderate one.
  double any_size;
  double moderate;
  /// From 0 at the first element up to 1.
  double progress = 0;
};

struct DataKind {
  const char* name;
  double (*draw)(const Draw&);
};

constexpr std::array<DataKind, 16> data_kinds{{
    {"ties", [](const Draw& d) { return static_cast<double>(d.random.between(-3, 3)); }},
    {"whole", [](const Draw& d) { return static_cast<double>(d.random.between(-100, 100)); }},
    {"centred", [](const Draw& d) { return d.moderate * (2 * d.random.fraction() - 1); }},
    {"positive", [](const Draw& d) { return 1 + 9 * d.random.fraction(); }},
    {"negative", [](const Draw& d) { return -1 - 99 * d.random.fraction(); }},
    {"offset", [](const Draw& d) { return d.moderate + d.random.fraction() * 4; }},
    {"scaled", [](const Draw& d) { return d.any_size * (d.random.fraction() - 0.25); }},
    {"ramp", [](const Draw& d) { return d.moderate * d.progress; }},
    {"outlier first",
     [](const Draw& d) { return d.progress == 0 ? d.any_size : 1 + d.random.fraction(); }},
    {"constant", [](const Draw& d) { return d.any_size; }},
    {"near one",
     [](const Draw& d) { return d.random.sign() * std::exp2(d.random.fraction() - 0.5); }},
    {"powers of two", [](const Draw& d) { return d.random.among({0.5, 1.0, -1.0, 2.0}); }},
    {"zeros", [](const Draw& d) { return d.random.sign() * 0.0; }},
    {"mixed sizes",
     [](const Draw& d) { return with_exponent(d.random, d.exponents.least, d.exponents.most); }},
    {"tiny",
     [](const Draw& d) {
       return with_exponent(d.random, d.exponents.least, d.exponents.least + 5);
     }},
    {"huge",
     [](const Draw& d) { return with_exponent(d.random, d.exponents.most - 3, d.exponents.most); }},
}};

void fill_with_bits(Random& random, HostTensor& tensor) {
  const auto bytes = static_cast<i64>(size_of(tensor.type));
  for (const i64 offset : tensor.offsets) {
    const std::uint64_t bits = random.bits();
    std::memcpy(tensor.data() + offset * bytes, &bits, bytes);
  }
}

std::string sprinkle_specials(Random& random, HostTensor& tensor, i64 outputs) {
  constexpr double inf = std::numeric_limits<double>::infinity();
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  // For an integer type these are zero and the two ends of its range.
  const auto specials = random.among<std::vector<double>>(
      {{nan, -nan}, {nan}, {inf}, {-inf}, {inf, -inf}, {0.0, -0.0}, {nan, inf, -inf, 0.0, 1.0}});
  const i64 elements = std::ssize(tensor.offsets);
  const i64 count = random.among({outputs / 2 + 1, outputs + 1, 3 * outputs, elements * 4});
  for (i64 i = 0; i < count; ++i) {
    const i64 offset = random.among(tensor.offsets);
    reference::store_real(tensor.type, random.among(specials), tensor.data(), offset);
  }
  return " with special values";
}

double largest_finite(Type type) {
  return type == Type::f8e4m3 ? 448
                              : std::ldexp(2 - std::ldexp(2, -exact_bits(type)),
                                           static_cast<int>(exponents_of(type).most) + 1);
}

/// Its `any_size` is the largest finite number, and `moderate` the smallest above zero.
constexpr std::array<DataKind, 9> float_end_kinds{{
    {"the largest", [](const Draw& d) { return d.any_size; }},
    {"the largest, and seldom a little less",
     [](const Draw& d) { return d.any_size * (d.random.one_in(200) ? 1 - 0x1p-8 : 1); }},
    {"both ends", [](const Draw& d) { return d.random.sign() * d.any_size; }},
    {"near both ends", [](const Draw& d) { return d.any_size * (2 * d.random.fraction() - 1); }},
    {"an end, then the other",
     [](const Draw& d) { return (d.progress < 0.5 ? 0.7 : -0.7) * d.any_size; }},
    {"subnormal",
     [](const Draw& d) { return d.moderate * static_cast<double>(d.random.between(-2, 5)); }},
    {"ends, zeros and ones",
     [](const Draw& d) { return d.random.among({d.any_size, -d.any_size, d.moderate, 0.0, 1.0}); }},
    {"roots of the ends",
     [](const Draw& d) {
       return std::sqrt(d.progress < 0.9 ? d.moderate : d.any_size) * (d.random.fraction() - 0.3);
     }},
    {"a few zeros above the rest",
     [](const Draw& d) {
       const double depth = 0.8 * static_cast<double>(d.exponents.most) * (0.1 + d.progress);
       return d.random.one_in(50) ? 0 : -depth - d.random.fraction();
     }},
}};

std::string fill_wholes_from_the_ends(Random& random, HostTensor& tensor) {
  const reference::Whole most = (reference::Whole{1} << exact_bits(tensor.type)) - 1;
  const reference::Whole least = is_signed_integer(tensor.type) ? -most - 1 : 0;
  const auto centres = random.among<std::vector<reference::Whole>>(
      {{most}, {least}, {most, least}, {most / 5}, {most / 3, least / 3}, {0, 1, 1, 2}});
  const i64 spread = random.among({0, 1, 100});
  for (const i64 offset : tensor.offsets) {
    reference::store_whole(tensor.type, random.among(centres) + random.between(-spread, spread),
                           tensor.data(), offset);
  }
  return "integers near the ends";
}

void fill_with(const DataKind& kind, Draw draw, HostTensor& tensor) {
  for (const i64 offset : tensor.offsets) {
    reference::store_real(tensor.type, kind.draw(draw), tensor.data(), offset);
    draw.progress += 1 / static_cast<double>(tensor.offsets.size());
  }
}

}  // namespace

std::string fill_from_the_ends(Random& random, HostTensor& tensor) {
  if (!is_float(tensor.type)) return fill_wholes_from_the_ends(random, tensor);
  const Exponents exponents = exponents_of(tensor.type);
  const DataKind kind = random.among(float_end_kinds);
  fill_with(kind,
            {random, exponents, largest_finite(tensor.type),
             std::ldexp(1, static_cast<int>(exponents.least))},
            tensor);
  return kind.name;
}

std::string fill_randomly(Random& random, HostTensor& tensor, i64 outputs) {
  if (tensor.offsets.empty()) return "nothing";
  if (random.one_in(6)) return fill_from_the_ends(random, tensor);
  if (random.one_in(is_float(tensor.type) ? 16 : 4)) {
    fill_with_bits(random, tensor);
    return "random bits";
  }
  const Exponents exponents = exponents_of(tensor.type);
  const Draw draw{random, exponents, with_exponent(random, exponents.least, exponents.most),
                  with_exponent(random, 1, std::clamp<i64>(exponents.most, 1, 16))};
  const DataKind kind = random.among(data_kinds);
  fill_with(kind, draw, tensor);
  return kind.name + (random.one_in(3) ? sprinkle_specials(random, tensor, outputs) : "");
}

std::string fill_operand(Random& random, Role role, HostTensor& tensor, i64 outputs) {
  if (role == Role::where || role == Role::unless) {
    const double density = random.among({0.0, 0.001, 0.05, 0.5, 0.5, 0.9, 0.999, 1.0});
    // Any byte but 0 is true.
    const auto truth = static_cast<std::byte>(random.among({1, 1, 0x80, 0xff}));
    for (const i64 offset : tensor.offsets)
      tensor.data()[offset] = random.fraction() < density ? truth : std::byte{0};
    return "a mask of density " + std::to_string(density);
  }
  std::string kind = fill_randomly(random, tensor, outputs);
  if (role != Role::weights || random.one_in(4)) return kind;
  for (const i64 offset : tensor.offsets) {
    const double weight = reference::load_real(tensor.type, tensor.data(), offset);
    if (weight < 0) reference::store_real(tensor.type, -weight, tensor.data(), offset);
  }
  return kind + " without signs";
}

}  // namespace dynreduce::test
