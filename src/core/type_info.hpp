#pragma once

#include <array>

#include "dynreduce/types.hpp"

namespace dynreduce {

inline constexpr std::array all_types{Type::f16,    Type::bf16,   Type::f32,    Type::f64,
                                      Type::f8e4m3, Type::f8e5m2, Type::i8,     Type::i16,
                                      Type::i32,    Type::i64,    Type::u8,     Type::u16,
                                      Type::u32,    Type::u64,    Type::boolean};

inline constexpr std::array all_ops{Op::sum,    Op::prod,  Op::min,    Op::max,          Op::absmax,
                                    Op::mean,   Op::norm1, Op::norm2,  Op::prod_nonzero, Op::argmin,
                                    Op::argmax, Op::sumsq, Op::logsum, Op::logsumexp,    Op::var,
                                    Op::std,    Op::all,   Op::any,    Op::count_nonzero};

bool is_float(Type type);
bool is_fp8(Type type);
bool is_signed_integer(Type type);
bool is_unsigned_integer(Type type);

/// Every whole number from 0 to 2^bits - 1 is a value of the type.
int exact_bits(Type type);

}  // namespace dynreduce
