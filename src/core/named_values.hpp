// What the tables of operations and of types share.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "core/errors.hpp"

namespace dynreduce {

/// The values of an enumeration that count up from 0, for as long as RowOf gives them a name.
template <class Enum, auto RowOf>
constexpr auto named_values() {
  constexpr std::size_t count = [] {
    std::size_t named = 0;
    while (!RowOf(static_cast<Enum>(named)).name.empty()) ++named;
    return named;
  }();
  std::array<Enum, count> values{};
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<Enum>(i);
  return values;
}

/// The rows of all those values, so that looking one up costs no more than an index.
template <class Enum, auto RowOf>
inline constexpr auto rows_of = [] {
  constexpr auto values = named_values<Enum, RowOf>();
  std::array<decltype(RowOf(Enum{})), values.size()> rows{};
  for (std::size_t i = 0; i < values.size(); ++i) rows[i] = RowOf(values[i]);
  return rows;
}();

template <class Table, class Enum>
const auto& row_in(const Table& table, Enum value, std::string_view what) {
  const auto position = static_cast<std::size_t>(value);
  if (position >= table.size()) {
    refuse("{} is not the code of any {}; codes run from 0 to {}", static_cast<int>(value), what,
           table.size() - 1);
  }
  return table[position];
}

/// Such as "hip, cuda, cpu".
template <class Values>
std::string names_of(const Values& values) {
  std::string names;
  for (const auto value : values) names.append(names.empty() ? "" : ", ").append(name_of(value));
  return names;
}

template <class Values>
auto value_named(const Values& values, std::string_view name, std::string_view what) {
  for (const auto value : values) {
    if (name_of(value) == name) return value;
  }
  refuse("unknown {} '{}'; choose one of {}", what, name, names_of(values));
}

}  // namespace dynreduce
