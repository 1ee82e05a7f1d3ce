#include "core/type_table.hpp"

namespace dynreduce {

const TypeRow& row_of(Type type) { return row_in(rows_of<Type, type_row>, type, "type"); }

std::size_t size_of(Type type) { return row_of(type).bytes; }
std::string_view name_of(Type type) { return row_of(type).name; }
Type type_named(std::string_view name) { return value_named(all_types, name, "type"); }

}  // namespace dynreduce
