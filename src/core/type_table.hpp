// All that the host knows of each element type.
#pragma once

#include <cstddef>
#include <string_view>

#include "core/named_values.hpp"
#include "dynreduce/types.hpp"

namespace dynreduce {

enum class NumberKind { floating, signed_integer, unsigned_integer, boolean };

struct TypeRow {
  std::string_view name{};
  /// What NumPy, ml_dtypes and PyTorch call it.
  std::string_view long_name{};
  /// What kernel_templates/common/elements.h calls it.
  std::string_view kernel_name{};
  std::size_t bytes = 0;
  NumberKind kind = NumberKind::floating;
  /// Every whole number from 0 to 2^exact_bits - 1 is a value of the type.
  int exact_bits = 0;
  /// Its DLDataTypeCode.
  int dlpack_code = 0;
};

// A type without a row does not compile.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

/// A row without a name for a code that no type has.
constexpr TypeRow type_row(Type type) {
  using enum NumberKind;
  switch (type) {
    case Type::f16:
      return {"f16", "float16", "F16", 2, floating, 11, 2};
    case Type::bf16:
      return {"bf16", "bfloat16", "BF16", 2, floating, 8, 4};
    case Type::f32:
      return {"f32", "float32", "float", 4, floating, 24, 2};
    case Type::f64:
      return {"f64", "float64", "double", 8, floating, 53, 2};
    case Type::f8e4m3:
      return {"f8e4m3", "float8_e4m3fn", "F8E4M3", 1, floating, 4, 10};
    case Type::f8e5m2:
      return {"f8e5m2", "float8_e5m2", "F8E5M2", 1, floating, 3, 12};
    case Type::i8:
      return {"i8", "int8", "i8", 1, signed_integer, 7, 0};
    case Type::i16:
      return {"i16", "int16", "i16", 2, signed_integer, 15, 0};
    case Type::i32:
      return {"i32", "int32", "i32", 4, signed_integer, 31, 0};
    case Type::i64:
      return {"i64", "int64", "i64", 8, signed_integer, 63, 0};
    case Type::u8:
      return {"u8", "uint8", "u8", 1, unsigned_integer, 8, 1};
    case Type::u16:
      return {"u16", "uint16", "u16", 2, unsigned_integer, 16, 1};
    case Type::u32:
      return {"u32", "uint32", "u32", 4, unsigned_integer, 32, 1};
    case Type::u64:
      return {"u64", "uint64", "u64", 8, unsigned_integer, 64, 1};
    case Type::boolean:
      return {"bool", "bool", "Bool", 1, boolean, 1, 6};
    case Type::f8e4m3fnuz:
      return {"f8e4m3fnuz", "float8_e4m3fnuz", "F8E4M3FNUZ", 1, floating, 4, 11};
    case Type::f8e5m2fnuz:
      return {"f8e5m2fnuz", "float8_e5m2fnuz", "F8E5M2FNUZ", 1, floating, 3, 13};
  }
  return {};
}

#pragma GCC diagnostic pop

inline constexpr auto all_types = named_values<Type, type_row>();

/// Refuses a code that no type has.
const TypeRow& row_of(Type type);

inline bool is_float(Type type) { return row_of(type).kind == NumberKind::floating; }
inline bool is_fp8(Type type) { return is_float(type) && size_of(type) == 1; }
inline bool is_signed_integer(Type type) { return row_of(type).kind == NumberKind::signed_integer; }
inline bool is_unsigned_integer(Type type) {
  return row_of(type).kind == NumberKind::unsigned_integer;
}
inline int exact_bits(Type type) { return row_of(type).exact_bits; }

}  // namespace dynreduce
