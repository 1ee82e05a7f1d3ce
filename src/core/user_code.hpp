// The text of a user's operation. Nothing else that a caller passes ever becomes source text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dynreduce/problem.hpp"

namespace dynreduce {

/// A further input, as the text sees it.
struct NamedInput {
  std::string name;
  /// Its number among the kernel's arrays.
  std::size_t array = 0;

  bool operator==(const NamedInput&) const = default;
};

struct UserCode {
  std::string text;
  /// Whether the text defines a whole operation, rather than an expression before a built-in one.
  bool is_definition = false;
  /// The whole ones come last.
  std::vector<std::string> parameters;
  std::size_t whole_parameter_count = 0;
  std::vector<NamedInput> inputs{};
  /// In a transform's expression: a name for each operation's result.
  std::vector<std::string> results{};
  /// What the text sees: `x`, inputs and whole parameters have the first, and other parameters the
  /// second.
  Type argument = Type::f32;
  Type real = Type::f32;
  /// What its values are converted to.
  Type value = Type::f32;
  /// Whether those of an expression's values that are NaN are left out.
  bool omit_nan = false;
  /// For a definition: 4, or a multiple of 8.
  int state_bytes = 0;
  /// Of all the above. It is the same in every process.
  std::uint64_t digest = 0;

  [[nodiscard]] std::size_t real_parameter_count() const {
    return parameters.size() - whole_parameter_count;
  }
  /// Each parameter's name and a comma, with "whole " before the whole ones, and likewise the
  /// inputs with "input ". Stored states hash it.
  [[nodiscard]] std::string parameter_list() const;
  bool operator==(const UserCode&) const = default;
};

/// The 64-bit hash of that name. Stored states hold its values.
std::uint64_t fnv1a(std::string_view bytes);

/// Checks the operation's text and what goes with it. A built-in operation has none.
std::optional<UserCode> user_code_of(const Problem& problem, const Operation& operation,
                                     const std::vector<std::string>& results = {});

}  // namespace dynreduce
