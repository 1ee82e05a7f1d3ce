#include "core/function_table.hpp"

namespace dynreduce {

const FunctionRow& row_of(Function function) {
  return row_in(rows_of<Function, function_row>, function, "function");
}

std::string_view name_of(Function function) { return row_of(function).name; }

Function function_named(std::string_view name) {
  return value_named(all_functions, name, "function");
}

}  // namespace dynreduce
