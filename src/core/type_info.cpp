#include "core/type_info.hpp"

#include <string>

#include "core/errors.hpp"

namespace dynreduce {
namespace {

enum class TypeClass { floating, signed_integer, unsigned_integer, boolean };

struct TypeRow {
  std::string_view name;
  std::size_t bytes;
  TypeClass type_class;
  int exact_bits;
};

constexpr std::array<TypeRow, all_types.size()> type_rows{{
    {"f16", 2, TypeClass::floating, 11},
    {"bf16", 2, TypeClass::floating, 8},
    {"f32", 4, TypeClass::floating, 24},
    {"f64", 8, TypeClass::floating, 53},
    {"f8e4m3", 1, TypeClass::floating, 4},
    {"f8e5m2", 1, TypeClass::floating, 3},
    {"i8", 1, TypeClass::signed_integer, 7},
    {"i16", 2, TypeClass::signed_integer, 15},
    {"i32", 4, TypeClass::signed_integer, 31},
    {"i64", 8, TypeClass::signed_integer, 63},
    {"u8", 1, TypeClass::unsigned_integer, 8},
    {"u16", 2, TypeClass::unsigned_integer, 16},
    {"u32", 4, TypeClass::unsigned_integer, 32},
    {"u64", 8, TypeClass::unsigned_integer, 64},
    {"bool", 1, TypeClass::boolean, 1},
}};

constexpr std::array<std::string_view, all_ops.size()> op_names{
    "sum",   "prod",         "min",    "max",    "absmax",       "mean",   "norm1",
    "norm2", "prod_nonzero", "argmin", "argmax", "sumsq",        "logsum", "logsumexp",
    "var",   "std",          "all",    "any",    "count_nonzero"};

constexpr std::array all_backends{Backend::hip, Backend::cuda, Backend::cpu};
constexpr std::array<std::string_view, all_backends.size()> backend_names{"hip", "cuda", "cpu"};

template <class Table, class Enum>
const auto& row_of(const Table& table, Enum value, std::string_view what) {
  const auto position = static_cast<std::size_t>(value);
  if (position >= table.size()) {
    refuse("{} is not the code of any {}; codes run from 0 to {}", static_cast<int>(value), what,
           table.size() - 1);
  }
  return table[position];
}

const TypeRow& type_row(Type type) { return row_of(type_rows, type, "type"); }

template <class Values>
auto value_named(const Values& values, std::string_view name, std::string_view what) {
  for (const auto value : values) {
    if (name_of(value) == name) return value;
  }
  std::string known;
  for (const auto value : values) known.append(known.empty() ? "" : ", ").append(name_of(value));
  refuse("unknown {} '{}'; choose one of {}", what, name, known);
}

}  // namespace

std::size_t size_of(Type type) { return type_row(type).bytes; }
bool is_float(Type type) { return type_row(type).type_class == TypeClass::floating; }
bool is_fp8(Type type) { return type == Type::f8e4m3 || type == Type::f8e5m2; }
bool is_signed_integer(Type type) { return type_row(type).type_class == TypeClass::signed_integer; }
bool is_unsigned_integer(Type type) {
  return type_row(type).type_class == TypeClass::unsigned_integer;
}
int exact_bits(Type type) { return type_row(type).exact_bits; }

std::string_view name_of(Type type) { return type_row(type).name; }
std::string_view name_of(Op op) { return row_of(op_names, op, "operation"); }
std::string_view name_of(Backend backend) { return row_of(backend_names, backend, "back end"); }

Type type_named(std::string_view name) { return value_named(all_types, name, "type"); }
Backend backend_named(std::string_view name) { return value_named(all_backends, name, "back end"); }

Op op_named(std::string_view name) {
  if (name == "amax") {
    refuse(
        "the operation 'amax' is ambiguous; choose 'max' (NumPy's amax) or 'absmax' (MIOpen's "
        "AMAX, the largest magnitude)");
  }
  return value_named(all_ops, name, "operation");
}

}  // namespace dynreduce
