// The further arrays of a problem: what they are for, and the shape that they broadcast to.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "dynreduce/problem.hpp"
#include "kernel_templates/common/reading.h"

namespace dynreduce {

/// Array 0 is the input, and the operands follow in their order. A transform's result comes last.
using kernels::max_arrays;
template <class T>
using PerArray = std::array<T, max_arrays>;

inline constexpr std::array<std::string_view, 5> role_names{"input", "where", "weights", "factor",
                                                            "unless"};

/// An operand without its shape.
struct OperandSpec {
  Role role = Role::input;
  Type type = Type::f32;
  std::string name{};

  /// For messages, such as "mask" or "input 'y'".
  [[nodiscard]] std::string noun() const;
  [[nodiscard]] bool masks() const { return role == Role::where || role == Role::unless; }
  /// Whether the operations multiply the input by it.
  [[nodiscard]] bool weighs() const { return role == Role::weights || role == Role::factor; }
  bool operator==(const OperandSpec&) const = default;
};

/// Refuses too many, a role that is taken twice, and a mask that is not of bool.
std::vector<OperandSpec> operand_specs(const Problem& problem);

/// The input's lengths, broadcast against those of the operands.
std::vector<i64> broadcast_lengths(const Problem& problem);

/// The type from which the defaults follow where arrays meet: the narrowest float that holds them
/// all, or f64. Of integers, only whether any is signed matters. It takes all at once, since pair
/// by pair the order would matter: u8 with i8 is i64, which no f32 holds.
Type common_type(std::span<const Type> types);

}  // namespace dynreduce
