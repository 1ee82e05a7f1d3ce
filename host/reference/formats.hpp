// How each element type is laid out in memory.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#include "elements.hpp"

namespace dynreduce::reference {

/// A float of one or two bytes.
struct FloatFormat {
  int fraction_bits;
  int exponent_bits;
  /// The code after the largest finite one: infinity, or NaN where there is no infinity.
  unsigned overflow_code;
  unsigned nan_code;
  /// Whether the NaN has the code of -0, and the bias is one more than usual.
  bool unsigned_zero = false;
};

unsigned encode(const FloatFormat& format, double value);
double decode(const FloatFormat& format, unsigned code);

template <class Code, FloatFormat format>
struct SmallFloat {
  SmallFloat() = default;
  explicit SmallFloat(double value) : code(static_cast<Code>(encode(format, value))) {}
  explicit operator double() const { return decode(format, code); }

  Code code;
};

struct BoolByte {
  BoolByte() = default;
  explicit BoolByte(bool value) : byte(value ? 1 : 0) {}
  explicit operator double() const { return byte != 0 ? 1 : 0; }
  explicit operator Whole() const { return byte != 0 ? 1 : 0; }

  std::uint8_t byte;
};

template <class Element>
inline constexpr bool is_whole = std::is_integral_v<Element> || std::is_same_v<Element, BoolByte>;

/// Calls `visitor` with an element of the type.
template <class Visitor>
decltype(auto) visit_type(Type type, const Visitor& visitor) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in their types
  switch (type) {
    case Type::f16:
      return visitor(SmallFloat<std::uint16_t, FloatFormat{10, 5, 0x7c00, 0x7e00}>());
    case Type::bf16:
      return visitor(SmallFloat<std::uint16_t, FloatFormat{7, 8, 0x7f80, 0x7fc0}>());
    case Type::f8e4m3:
      return visitor(SmallFloat<std::uint8_t, FloatFormat{3, 4, 0x7f, 0x7f}>());
    case Type::f8e5m2:
      return visitor(SmallFloat<std::uint8_t, FloatFormat{2, 5, 0x7c, 0x7e}>());
    case Type::f8e4m3fnuz:
      return visitor(SmallFloat<std::uint8_t, FloatFormat{3, 4, 0x80, 0x80, true}>());
    case Type::f8e5m2fnuz:
      return visitor(SmallFloat<std::uint8_t, FloatFormat{2, 5, 0x80, 0x80, true}>());
    case Type::f32:
      return visitor(float());
    case Type::f64:
      return visitor(double());
    case Type::i8:
      return visitor(std::int8_t());
    case Type::i16:
      return visitor(std::int16_t());
    case Type::i32:
      return visitor(std::int32_t());
    case Type::i64:
      return visitor(std::int64_t());
    case Type::u8:
      return visitor(std::uint8_t());
    case Type::u16:
      return visitor(std::uint16_t());
    case Type::u32:
      return visitor(std::uint32_t());
    case Type::u64:
      return visitor(std::uint64_t());
    case Type::boolean:
      break;
  }
  // NOLINTEND(bugprone-branch-clone)
  return visitor(BoolByte());
}

template <class Element>
Element element_at(const void* data, std::int64_t index) {
  Element element;
  std::memcpy(&element, static_cast<const char*>(data) + index * std::int64_t{sizeof(Element)},
              sizeof(Element));
  return element;
}

/// Whether the type is an integer or bool.
inline bool holds_wholes(Type type) {
  return visit_type(type, []<class Element>(Element) { return is_whole<Element>; });
}

/// The largest finite number of i8 or an 8-bit float.
inline double largest_of(Type type) {
  if (type == Type::i8) return 127;
  return type == Type::f8e4m3 ? 448 : type == Type::f8e4m3fnuz ? 240 : 57344;
}

/// The value after a conversion to the type.
double as_real(Type type, double value);
Whole as_whole(Type type, double value);

}  // namespace dynreduce::reference
