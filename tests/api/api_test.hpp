#pragma once

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <string>

#include "dynreduce/dynreduce.h"
#include "dynreduce/dynreduce.hpp"

namespace dynreduce::test {

/// The message with which the action is refused, or what happened instead.
inline std::string refusal_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return (error.kind() == Error::Kind::invalid_argument ? "" : "another kind of error: ") +
           std::string(error.what());
  }
  return "accepted";
}

inline std::string refusal_of(dynreduce_status status) {
  if (status == DYNREDUCE_INVALID_ARGUMENT) return dynreduce_last_error();
  return status == DYNREDUCE_SUCCESS ? "accepted" : "status " + std::to_string(status);
}

inline Engine cpu_engine() { return Engine({.backend = Backend::cpu}); }

/// The row sums of a 2 x 3 matrix through the C API, for each test to vary.
class CRowSums : public testing::Test {
 protected:
  using Pair = std::array<float, 2>;
  static constexpr Pair untouched{-1, -1};

  void SetUp() override {
    const dynreduce_engine_options options{sizeof options, DYNREDUCE_BACKEND_CPU};
    ASSERT_EQ(dynreduce_engine_create(&options, &engine), DYNREDUCE_SUCCESS);
  }
  void TearDown() override { dynreduce_engine_destroy(engine); }

  dynreduce_status reduce(const dynreduce_problem* asked, const dynreduce_output* outputs) {
    return dynreduce_reduce(engine, asked, matrix.data(), sizeof matrix, outputs,
                            problem.operation_count, nullptr);
  }
  dynreduce_status reduce() { return reduce(&problem, &output); }

  template <class Values>
  static dynreduce_output output_to(Values& values) {
    return {sizeof(dynreduce_output), values.data(), sizeof values};
  }

  dynreduce_engine* engine = nullptr;
  std::array<float, 6> matrix{1, 5, 3, 8, 2, 8};
  Pair results = untouched;
  std::array<std::int64_t, 2> lengths{2, 3};
  std::int32_t axis = 1;
  dynreduce_operation operation{sizeof operation};
  dynreduce_problem problem{.struct_size = sizeof problem,
                            .type = DYNREDUCE_TYPE_F32,
                            .rank = 2,
                            .lengths = lengths.data(),
                            .axes = &axis,
                            .axis_count = 1,
                            .operation_count = 1,
                            .operations = &operation};
  dynreduce_output output = output_to(results);
};

}  // namespace dynreduce::test
