#include "core/user_code.hpp"

#include <algorithm>
#include <string_view>

#include "core/arithmetic.hpp"
#include "core/errors.hpp"
#include "core/operands.hpp"
#include "core/type_table.hpp"

namespace dynreduce {
namespace {

constexpr std::size_t max_code_bytes = 65536;
constexpr std::size_t max_parameter_name_bytes = 64;

constexpr std::string_view cxx_keywords =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq ";

bool is_plain_identifier(std::string_view name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  const auto is_allowed = [&](char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '_';
  };
  return !name.empty() && name.size() <= max_parameter_name_bytes && is_letter(name[0]) &&
         std::ranges::all_of(name, is_allowed);
}

/// The names of the parameters come first, then those of the inputs, and then those of results.
void check_names(const std::vector<std::string>& names, std::size_t parameters,
                 std::size_t inputs) {
  if (parameters > max_parameters) {
    refuse("an operation has {} parameters; at most {} are allowed", parameters, max_parameters);
  }
  for (const std::string& name : names) {
    const auto number = static_cast<std::size_t>(&name - names.data());
    const std::string_view named = number < parameters            ? "a parameter"
                                   : number < parameters + inputs ? "an input"
                                                                  : "a result";
    if (!is_plain_identifier(name)) {
      refuse(
          "'{:.80}' cannot name {}; a name is a letter followed by letters, digits and "
          "underscores, {} in all at most",
          name, named, max_parameter_name_bytes);
    }
    if (name == "x" || name.starts_with("DR_") || name.find("__") != std::string::npos ||
        cxx_keywords.find(" " + name + " ") != std::string_view::npos) {
      refuse(
          "'{}' cannot name {}; x, the keywords of C++, and names that start with DR_ or "
          "hold __ are taken",
          name, named);
    }
    if (std::ranges::count(names, name) > 1) {
      refuse("the {} '{}' is repeated; each needs a name of its own",
             named.substr(named.find(' ') + 1), name);
    }
  }
}

void check_code_text(std::string_view text, std::string_view what) {
  if (text.size() > max_code_bytes) {
    refuse("the {} has {} bytes; at most {} are allowed", what, text.size(), max_code_bytes);
  }
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos) {
    refuse("byte {} of the {} is zero; it must be C++ text", at, what);
  }
}

void check_definition(const Problem& problem, const Operation& operation) {
  if (!operation.expression.empty()) {
    refuse("an operation has both an expression and a definition; it may have one of them");
  }
  if (operation.op != Op::sum) {
    refuse("a definition takes the place of the operation {}; leave `op` at its default",
           name_of(operation.op));
  }
  if (operation.indices) {
    refuse("a definition returns no indices beside its values; only min, max and absmax do");
  }
  if (problem.reproducible) {
    refuse("a definition has no reproducible mode; an expression before a built-in operation has");
  }
  if (operation.state_bytes > max_state_bytes) {
    refuse("state_bytes is {}; a State may have at most {} bytes", operation.state_bytes,
           max_state_bytes);
  }
}

void choose_types(UserCode& code, const Problem& problem, const Operation& operation) {
  std::vector<Type> types{problem.type};
  for (const NamedInput& other : code.inputs)
    types.push_back(problem.operands[other.array - 1].type);
  const Type input = common_type(types);
  // The text does not see the weights, so they have a say in its precision alone.
  for (const Operand& operand : problem.operands) {
    if (OperandSpec{.role = operand.role}.weighs()) types.push_back(operand.type);
  }
  const Type all = common_type(types);
  const bool single = is_float(all) && all != Type::f64 && operation.accumulator != Type::f64 &&
                      operation.value_type != Type::f64;
  code.real = single ? Type::f32 : Type::f64;
  code.value = operation.value_type.value_or(code.real);
  if (is_fp8(code.value)) {
    refuse("{} is an input type only; value_type may be any other type", name_of(code.value));
  }
  const Type whole = input == Type::u64 ? Type::u64 : Type::i64;
  code.argument = is_float(input) || is_float(code.value) ? code.real : whole;
  if (code.whole_parameter_count > 0 && is_float(code.argument)) {
    refuse(
        "'{}' is a whole parameter, but the text sees the {} input as {}; whole parameters need an "
        "integer input and an integer or bool value_type",
        code.parameters.back(), name_of(input), name_of(code.argument));
  }

  if (problem.nan != Nan::omit || code.is_definition) return;
  code.omit_nan = is_float(code.value);
  if (!code.omit_nan && is_float(input)) {
    refuse(
        "NaNs cannot be omitted before an expression whose value_type is {}; choose a float type",
        name_of(code.value));
  }
}

/// It only tells signatures apart for a reader; the database hashes the whole source.
std::uint64_t digest_of(const UserCode& code) {
  std::string all = fmt::format("{} {} {} {} ", name_of(code.argument), name_of(code.real),
                                code.omit_nan, code.state_bytes);
  all.append(code.parameter_list());
  all.append(name_of(code.value)).append(code.is_definition ? ";" : ":").append(code.text);
  return fnv1a(all);
}

}  // namespace

std::string UserCode::parameter_list() const {
  std::string list;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    list.append(i < real_parameter_count() ? "" : "whole ").append(parameters[i]).append(",");
  }
  for (const NamedInput& input : inputs) list.append("input ").append(input.name).append(",");
  for (const std::string& result : results) list.append("result ").append(result).append(",");
  return list;
}

std::uint64_t fnv1a(std::string_view bytes) {
  std::uint64_t digest = 0xcbf29ce484222325;
  for (const char byte : bytes)
    digest = (digest ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return digest;
}

std::optional<UserCode> user_code_of(const Problem& problem, const Operation& operation,
                                     const std::vector<std::string>& results) {
  const bool is_definition = !operation.definition.empty();
  if (!is_definition && operation.state_bytes != 0) {
    refuse("state_bytes is {} with no definition; it must be 0", operation.state_bytes);
  }
  std::vector<std::string> names = operation.parameters;
  names.insert(names.end(), operation.whole_parameters.begin(), operation.whole_parameters.end());
  if (!is_definition && operation.expression.empty()) {
    if (names.empty() && !operation.value_type) return std::nullopt;
    refuse("{} has parameters or a value_type; only an expression or a definition takes them",
           name_of(operation.op));
  }
  if (is_definition) check_definition(problem, operation);
  const std::string& text = is_definition ? operation.definition : operation.expression;
  check_code_text(text, is_definition ? "definition" : "expression");

  UserCode code{.text = text,
                .is_definition = is_definition,
                .parameters = std::move(names),
                .whole_parameter_count = operation.whole_parameters.size(),
                .results = results};
  std::vector<std::string> all_names = code.parameters;
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    if (problem.operands[i].role != Role::input) continue;
    code.inputs.push_back(
        {.name = all_names.emplace_back(problem.operands[i].name), .array = i + 1});
  }
  all_names.insert(all_names.end(), results.begin(), results.end());
  check_names(all_names, code.parameters.size(), code.inputs.size());
  choose_types(code, problem, operation);
  if (is_definition) {
    const auto bytes = static_cast<i64>(operation.state_bytes == 0 ? size_of(code.argument)
                                                                   : operation.state_bytes);
    code.state_bytes = static_cast<int>(round_up(bytes, bytes <= 4 ? 4 : 8));
  }
  code.digest = digest_of(code);
  return code;
}

}  // namespace dynreduce
