// Problems with operands and without shapes, which several tests share.
#pragma once

#include <vector>

#include "dynreduce/problem.hpp"
#include "support/user_texts.hpp"

namespace dynreduce::test {

inline const Operand a_mask{Role::where, Type::boolean};

inline Operand input_named(const char* name, Type type) { return {.type = type, .name = name}; }

/// Between them they have every weighted formula and record.
inline std::vector<Problem> weighted_computations() {
  const auto weighted = [](Type type, Role role, Type other, std::vector<Operation> operations) {
    return Problem{.type = type, .operations = std::move(operations), .operands = {{role, other}}};
  };
  std::vector<Problem> all{
      weighted(Type::bf16, Role::weights, Type::f32, {{Op::mean}, {Op::std}, {Op::sum}}),
      weighted(Type::f64, Role::weights, Type::f16, {{Op::sum}, {Op::mean}, {Op::var}}),
      weighted(Type::i64, Role::factor, Type::u64,
               {{Op::sum}, {Op::sum, Type::i32}, {Op::sum, Type::f64}}),
      weighted(Type::f32, Role::factor, Type::f32, {{Op::sum}, {Op::sum, Type::f64}}),
      weighted(Type::i8, Role::factor, Type::u8, {{Op::sum}}),
      weighted(Type::i64, Role::weights, Type::i32, {{Op::mean}, {Op::var}}),
      weighted(Type::f32, Role::weights, Type::f64, {{Op::sum}, {Op::mean}}),
      weighted(Type::f16, Role::factor, Type::f8e4m3, {{Op::sum}}),
      weighted(Type::u64, Role::weights, Type::i64,
               {{Op::mean, Type::i64},
                {.op = Op::mean, .output_type = Type::u64, .round_to_nearest = true}}),
      weighted(Type::i64, Role::weights, Type::f64, {{Op::mean}, {Op::std}}),
      weighted(Type::f64, Role::weights, Type::f64, {{Op::var}, {Op::std}})};
  all[0].nan = all[3].nan = Nan::omit;
  all[1].operands.push_back(a_mask);
  all[6].reproducible = all[7].reproducible = true;
  return all;
}

inline std::vector<Problem> expression_computations() {
  const auto of = [](const char* text, Op op, bool indices = false) {
    return Operation{.op = op, .indices = indices, .expression = text};
  };
  return {{.type = Type::f16,
           .operations = {of(difference_text, Op::absmax, true),
                          of(difference_text, Op::norm2),
                          {Op::sum}},
           .operands = {input_named("y", Type::f32)}},
          {.type = Type::f32,
           .operations = {of(choice_text, Op::mean), of(choice_text, Op::argmin), {Op::count}},
           .nan = Nan::omit,
           .operands = {input_named("y", Type::i8), a_mask, input_named("z", Type::f64),
                        input_named("u", Type::bf16)}},
          {.type = Type::i16,
           .operations = {of(difference_text, Op::var), of(difference_text, Op::mean)},
           .nan = Nan::omit,
           .operands = {{Role::weights, Type::u8}, input_named("y", Type::f32)}}};
}

}  // namespace dynreduce::test
