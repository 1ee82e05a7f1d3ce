#include "compat/common/reduce_tensor.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "compat/common/status.hpp"

namespace dynreduce::compat {
namespace {

std::size_t element_count(const Sizes& lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), std::size_t{1}, std::multiplies());
}

template <class Real>
double scale_at(const void* address) {
  Real scale = 0;
  std::memcpy(&scale, address, sizeof scale);
  return scale;
}

void check_room(const char* name, Buffer buffer, std::size_t needed) {
  if (buffer.bytes < needed) {
    refuse_as(&Statuses::short_buffer, "the {} has {} bytes; its size query asks for {}", name,
              buffer.bytes, needed);
  }
}

}  // namespace

std::string text_of(const Sizes& sizes) {
  std::string text;
  for (const std::int64_t size : sizes) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

Problem reduce_tensor_problem(const ReduceSettings& settings, const Tensor& a, const Tensor& c) {
  if (!std::ranges::equal(a.lengths, c.lengths,
                          [](auto from, auto to) { return to == from || to == 1; })) {
    refuse_as(&Statuses::mismatch,
              "A has lengths {} and C {}; C needs A's rank, and on each axis A's length or 1",
              text_of(a.lengths), text_of(c.lengths));
  }
  const bool extreme =
      settings.op == Op::min || settings.op == Op::max || settings.op == Op::absmax;
  Operation operation{.op = settings.op,
                      .output_type = c.type,
                      .indices = extreme && settings.indices,
                      .index_type = Type::i32,
                      .round_to_nearest = settings.rounds};
  // An integer compute type gets the default, which is at least as wide.
  if (settings.compute_type <= Type::f64) operation.accumulator = settings.compute_type;

  Problem problem{.type = a.type,
                  .lengths = a.lengths,
                  .strides = a.strides,
                  .operations = {operation},
                  .nan = extreme && !settings.propagates_nan ? Nan::omit : Nan::propagate};
  std::vector<int> axes;
  for (std::size_t axis = 0; axis < c.lengths.size(); ++axis) {
    if (c.lengths[axis] == 1) {
      axes.push_back(static_cast<int>(axis));
    } else {
      problem.output_strides.push_back(c.strides[axis]);
    }
  }
  problem.axes = std::move(axes);
  return problem;
}

std::size_t bytes_for_indices(const Problem& problem) {
  return element_count(output_lengths(problem)) * sizeof(std::int32_t);
}

std::size_t bytes_for_workspace(const Problem& problem) {
  // A workspace holds one partial state for each piece of each output. No plan gains from smaller
  // pieces or from more bytes than these.
  constexpr std::size_t smallest_piece = 64;
  constexpr std::size_t largest_state = 24;
  constexpr std::size_t ample = 8 << 20;
  const std::size_t outputs = element_count(output_lengths(problem));
  const std::size_t pieces = element_count(problem.lengths) / outputs / smallest_piece;
  if (pieces < 2) return 0;
  return std::min(outputs * pieces * largest_state, ample) + Plan::workspace_alignment;
}

Call reduce_tensor_call(Problem problem, const ReduceTensorBuffers& buffers) {
  const auto scale = problem.type == Type::f64 ? scale_at<double> : scale_at<float>;
  const Output output{.values = not_null(buffers.c, "C"),
                      .indices = buffers.indices,
                      .alpha = scale(not_null(buffers.alpha, "alpha")),
                      .beta = scale(not_null(buffers.beta, "beta"))};
  if (problem.operations.front().indices) {
    check_room("buffer for indices", buffers.indices, bytes_for_indices(problem));
  }
  check_room("workspace", buffers.workspace, bytes_for_workspace(problem));
  return {std::move(problem), not_null(buffers.a, "A"), output, buffers.workspace};
}

}  // namespace dynreduce::compat
