// The source text around a user's own.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/computation.hpp"

namespace dynreduce {

/// The type's name in kernel_templates/.
std::string_view kernel_type(Type type);

/// In place of an operation's number, it stands for a transform's expression.
inline constexpr std::size_t map_number = max_operations;

/// Declares `dynreduce::user::adapter<number>::Code` for an operation that has a user's text.
std::string user_source(const Computation& computation, std::size_t number);

/// That operation's type. An expression comes before the `built_in` one.
std::string user_operation_type(const UserCode& code, std::size_t number,
                                std::string_view built_in);

}  // namespace dynreduce
