// What the tests of states compute. They share these few lists, and so their kernels.
// Stored states of each are in states_version1.hpp, so none may change.
#pragma once

#include <optional>
#include <vector>

#include "dynreduce/problem.hpp"
#include "support/user_texts.hpp"

namespace dynreduce::test {

inline std::vector<Operation> sums_and_moments() {
  return {{Op::sum}, {Op::mean}, {Op::norm2}, {Op::var}, {Op::logsumexp}, {Op::prod}};
}

inline std::vector<Operation> extremes_and_indices() {
  return {{Op::argmin},
          {.op = Op::argmax, .index_type = Type::i32},
          {.op = Op::min, .output_type = Type::f16, .indices = true},
          {.op = Op::absmax, .indices = true, .index_type = Type::i32},
          {Op::max}};
}

inline std::vector<Operation> the_other_operations() {
  return {{Op::norm1}, {Op::sumsq}, {Op::logsum},       {Op::std},
          {Op::all},   {Op::any},   {Op::prod_nonzero}, {Op::count_nonzero}};
}

inline std::vector<Operation> reproducible_operations(std::optional<Type> accumulator = {}) {
  return {{.op = Op::mean, .accumulator = accumulator},
          {.op = Op::norm2, .accumulator = accumulator},
          {.op = Op::max, .accumulator = accumulator}};
}

/// With the next two, they make every record from every kind of state.
inline std::vector<Problem> sharded_computations() {
  return {{.type = Type::f32, .operations = sums_and_moments()},
          {.type = Type::bf16, .operations = extremes_and_indices(), .nan = Nan::omit},
          {.type = Type::f16, .operations = the_other_operations()},
          {.type = Type::f64, .operations = sums_and_moments(), .nan = Nan::omit},
          {.type = Type::f64, .operations = extremes_and_indices(), .ties = Ties::last},
          {.type = Type::i8, .operations = sums_and_moments()},
          {.type = Type::i16, .operations = {{Op::argmax}, {Op::absmax}, {Op::min}, {Op::std}}},
          {.type = Type::u64, .operations = {{Op::min}, {Op::max}, {Op::sum}}}};
}

inline std::vector<Problem> reproducible_computations() {
  std::vector<Problem> computations{
      {.type = Type::f32, .operations = reproducible_operations()},
      {.type = Type::f64, .operations = reproducible_operations(), .nan = Nan::omit},
      {.type = Type::f32, .operations = reproducible_operations(Type::f64), .nan = Nan::omit},
      {.type = Type::bf16, .operations = {{Op::sumsq}, {Op::norm1}}}};
  for (Problem& computation : computations) computation.reproducible = true;
  return computations;
}

inline Problem users_computation() {
  return {.operations = {
              {.definition = own_flipped_min, .parameters = {"none", "c"}, .state_bytes = 16},
              {.definition = own_norm1},
              {.op = Op::argmin, .expression = "abs(x - to)", .parameters = {"to"}}}};
}

}  // namespace dynreduce::test
