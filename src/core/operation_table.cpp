#include "core/operation_table.hpp"

#include <vector>

namespace dynreduce {

const OperationRow& row_of(Op op) { return row_in(rows_of<Op, operation_row>, op, "operation"); }

std::string names_of_operations(bool (*chosen)(const OperationRow&)) {
  std::vector<Op> ops;
  for (const Op op : all_ops) {
    if (chosen(row_of(op))) ops.push_back(op);
  }
  std::string names = names_of(ops);
  const std::size_t last = names.rfind(',');
  return last == std::string::npos ? names : names.replace(last, 1, " and");
}

std::string_view name_of(Op op) { return row_of(op).name; }

Op op_named(std::string_view name) {
  if (name == "amax") {
    refuse(
        "the operation 'amax' is ambiguous; choose 'max' (NumPy's amax) or 'absmax' (MIOpen's "
        "AMAX, the largest magnitude)");
  }
  return value_named(all_ops, name, "operation");
}

}  // namespace dynreduce
