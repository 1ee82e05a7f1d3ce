#include "jit/user_source.hpp"

#include <fmt/core.h>

#include "core/type_table.hpp"

namespace dynreduce {
namespace {

// The compiler's messages count the user's lines from 1. The empty line ends a last line that is a
// comment or has a backslash.
constexpr std::string_view user_expression_format = R"(
namespace dynreduce::user::operation{number} {{
using Real = {real};
using Value = {argument};
DR_USER_TEXT_BEGIN
inline auto dynreduce_expression(const {argument} x{declarations}{input_declarations}) {{ return (
#line 1 "expression{suffix}"
{text}

#line 1 "after the expression{suffix}"
); }}
DR_USER_TEXT_END
}}
#line 1 "dynreduce"
namespace dynreduce::user::adapter{number} {{
struct Code {{
  using Argument = {argument};
  DR_FUNCTION static auto apply(Argument x, const auto& arrays, const u64* given{results}) {{
    return operation{number}::dynreduce_expression(x{comma}{values}{input_values});
  }}
}};
}}
)";

constexpr std::string_view user_definition_format = R"(
namespace dynreduce::user::operation{number} {{
using Real = {real};
using Value = {argument};
struct Parameters {{ {members}}};
{inputs_struct}DR_USER_TEXT_BEGIN
#line 1 "definition{suffix}"
{text}

#line 1 "after the definition{suffix}, which must define struct Reduction"
DR_USER_TEXT_END
static_assert(sizeof(Reduction) > 0);
}}
#line 1 "dynreduce"
namespace dynreduce::user::adapter{number} {{
struct Code {{
  using Argument = {argument};
  using Struct = operation{number}::Reduction;
  DR_FUNCTION static operation{number}::Parameters named(const u64* given) {{
    return {{{values}}};
  }}
  DR_FUNCTION static auto named(const auto& arrays, const u64* given) {{
    return operation{number}::{given_to_add}{{named(given){input_values}}};
  }}
}};
}}
)";

}  // namespace

std::string_view kernel_type(Type type) { return row_of(type).kernel_name; }

std::string user_source(const Computation& computation, std::size_t number) {
  const bool is_map = number == map_number;
  const UserCode& code =
      (is_map ? computation.map.value().user : computation.operations[number].user).value();
  const std::string_view real = kernel_type(code.real);
  std::string declarations;
  std::string members;
  std::string values;
  for (std::size_t i = 0; i < code.parameters.size(); ++i) {
    const bool whole = i >= code.real_parameter_count();
    const std::string_view type = whole ? kernel_type(code.argument) : real;
    declarations += fmt::format(", const {} {}", type, code.parameters[i]);
    members += fmt::format("{} {}; ", type, code.parameters[i]);
    values += fmt::format("{}static_cast<{}>(kernels::platform::bit_cast<{}>(given[{}]))",
                          i == 0 ? "" : ", ", type, whole ? type : "double", i);
  }
  std::string input_declarations;
  std::string input_members;
  std::string input_values;
  for (const NamedInput& input : code.inputs) {
    const std::string_view type = kernel_type(code.argument);
    input_declarations += fmt::format(", const {} {}", type, input.name);
    input_members += fmt::format("{} {}; ", type, input.name);
    input_values +=
        fmt::format(", static_cast<{}>(kernels::of_array<{}>(arrays))", type, input.array);
  }
  for (std::size_t i = 0; i < code.results.size(); ++i) {
    input_declarations += fmt::format(", const auto {}", code.results[i]);
    input_values += fmt::format(", kernels::of_array<{}>(results)", i);
  }
  const std::string inputs_struct =
      code.inputs.empty() ? ""
                          : fmt::format("struct Inputs : Parameters {{ {}}};\n", input_members);
  const bool alone = is_map || (computation.operations.size() == 1 && !computation.map);
  using fmt::arg;
  return fmt::format(
      fmt::runtime(code.is_definition ? user_definition_format : user_expression_format),
      arg("number", number), arg("real", real), arg("argument", kernel_type(code.argument)),
      arg("declarations", declarations), arg("members", members),
      arg("input_declarations", input_declarations), arg("input_values", input_values),
      arg("inputs_struct", inputs_struct), arg("results", is_map ? ", const auto& results" : ""),
      arg("given_to_add", code.inputs.empty() ? "Parameters" : "Inputs"), arg("values", values),
      arg("comma", values.empty() ? "" : ", "), arg("text", code.text),
      arg("suffix", alone ? "" : fmt::format(" of operation {}", number)));
}

std::string user_operation_type(const UserCode& code, std::size_t number,
                                std::string_view built_in) {
  if (code.is_definition) {
    return fmt::format("Defined<user::adapter{}::Code, Element, {}>", number, code.state_bytes);
  }
  return fmt::format("Mapped<user::adapter{}::Code, Element, omit_nan, {}>", number, built_in);
}

}  // namespace dynreduce
