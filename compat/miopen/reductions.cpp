// MIOpen's six reduction calls, which both libraries export.
#include <algorithm>

#include "compat/miopen/objects.hpp"

namespace dynreduce::compat::miopen {
namespace {

TensorFields described(miopenTensorDescriptor_t descriptor, const char* name) {
  TensorFields fields = fields_of(not_null(descriptor, name));
  if (fields.lengths.empty()) refuse_as(&Statuses::bad_argument, "{} was never set", name);
  return fields;
}

Tensor tensor_from(miopenTensorDescriptor_t descriptor, const char* name) {
  TensorFields fields = described(descriptor, name);
  return {type_of(fields.type), std::move(fields.lengths), std::move(fields.strides)};
}

template <class Enum>
int code_within(Enum value, Enum lowest, Enum highest, const char* name) {
  if (value < lowest || value > highest) {
    refuse_as(&Statuses::mismatch, "{} {} is unknown; the codes run from {} to {}", name,
              static_cast<int>(value), static_cast<int>(lowest), static_cast<int>(highest));
  }
  return value;
}

/// Indices have no descriptor. MIOpen's lie in the order of the values; we close its gaps.
Sizes strides_without_gaps(const Sizes& lengths, const Sizes& strides) {
  Sizes dense(lengths.size(), 1);
  for (std::size_t axis = 0; axis < lengths.size(); ++axis) {
    for (std::size_t other = 0; other < lengths.size(); ++other) {
      if (strides[other] < strides[axis]) dense[axis] *= lengths[other];
    }
  }
  return dense;
}

Problem problem_from(miopenHandle_t handle, miopenReduceTensorDescriptor_t reduction,
                     miopenTensorDescriptor_t a_tensor, miopenTensorDescriptor_t c_tensor) {
  not_null(handle, "the handle");
  const ReductionFields fields = fields_of(not_null(reduction, "the reduction's descriptor"));
  const ReduceSettings settings{
      .op = static_cast<Op>(code_within(fields.op, MIOPEN_REDUCE_TENSOR_ADD,
                                        MIOPEN_REDUCE_TENSOR_NORM2, "operation")),
      .compute_type = type_of(fields.compute_type),
      .propagates_nan = code_within(fields.nan, MIOPEN_NOT_PROPAGATE_NAN, MIOPEN_PROPAGATE_NAN,
                                    "NaN option") != 0,
      .indices = code_within(fields.indices, MIOPEN_REDUCE_TENSOR_NO_INDICES,
                             MIOPEN_REDUCE_TENSOR_FLATTENED_INDICES, "indices option") != 0};
  return reduce_tensor_problem(settings, tensor_from(a_tensor, "A's descriptor"),
                               tensor_from(c_tensor, "C's descriptor"));
}

/// Without its operation and the strides of its outputs.
Problem problem_over_axis(miopenHandle_t handle, miopenTensorDescriptor_t x_tensor, int dim) {
  not_null(handle, "the handle");
  Tensor x = tensor_from(x_tensor, "x's descriptor");
  if (dim < 0 || dim >= std::ssize(x.lengths)) {
    refuse_as(&Statuses::bad_argument, "dim {} is out of range: x has axes 0 to {}", dim,
              x.lengths.size() - 1);
  }
  return {.type = x.type,
          .lengths = std::move(x.lengths),
          .strides = std::move(x.strides),
          .axes = {dim}};
}

/// An output may end in further axes of length 1, as it must if the input has but one axis.
Sizes kept_strides(const Problem& problem, const TensorFields& output, const char* name) {
  Sizes kept = output_lengths(problem);
  const std::size_t rank = kept.size();
  kept.resize(std::max(rank, output.lengths.size()), 1);
  if (output.lengths != kept) {
    refuse_as(&Statuses::mismatch, "{} has lengths {}; reducing axis {} of {} needs {}", name,
              text_of(output.lengths), problem.axes.list()->front(), text_of(problem.lengths),
              text_of(output_lengths(problem)));
  }
  return {output.strides.begin(), output.strides.begin() + static_cast<std::ptrdiff_t>(rank)};
}

void set_values(Problem& problem, Operation operation, miopenTensorDescriptor_t y_tensor) {
  const TensorFields y = described(y_tensor, "y's descriptor");
  operation.output_type = type_of(y.type);
  problem.operations = {operation};
  problem.output_strides = kept_strides(problem, y, "y");
}

Problem calculation_problem(miopenHandle_t handle, miopenTensorDescriptor_t x_tensor, int dim,
                            miopenReduceCalculationOp_t op, miopenTensorDescriptor_t y_tensor) {
  Problem problem = problem_over_axis(handle, x_tensor, dim);
  code_within(op, MIOPEN_REDUCE_CALCULATION_PROD, MIOPEN_REDUCE_CALCULATION_SUM, "operation");
  set_values(problem, {op == MIOPEN_REDUCE_CALCULATION_SUM ? Op::sum : Op::prod}, y_tensor);
  return problem;
}

}  // namespace
}  // namespace dynreduce::compat::miopen

using namespace dynreduce;
using namespace dynreduce::compat;
using namespace dynreduce::compat::miopen;

miopenStatus_t miopenGetReductionIndicesSize(miopenHandle_t handle,
                                             miopenReduceTensorDescriptor_t reduction,
                                             miopenTensorDescriptor_t a_tensor,
                                             miopenTensorDescriptor_t c_tensor, size_t* bytes) {
  const auto body = [&] {
    const Problem problem = problem_from(handle, reduction, a_tensor, c_tensor);
    const bool indices = problem.operations.front().indices;
    *not_null(bytes, "the place for the size") = indices ? bytes_for_indices(problem) : 0;
  };
  return guarded(__func__, body, Family::reduce_tensor);
}

miopenStatus_t miopenGetReductionWorkspaceSize(miopenHandle_t handle,
                                               miopenReduceTensorDescriptor_t reduction,
                                               miopenTensorDescriptor_t a_tensor,
                                               miopenTensorDescriptor_t c_tensor, size_t* bytes) {
  const auto body = [&] {
    *not_null(bytes, "the place for the size") =
        bytes_for_workspace(problem_from(handle, reduction, a_tensor, c_tensor));
  };
  return guarded(__func__, body, Family::reduce_tensor);
}

miopenStatus_t miopenReduceTensor(miopenHandle_t handle, miopenReduceTensorDescriptor_t reduction,
                                  void* indices, size_t indices_bytes, void* workspace,
                                  size_t workspace_bytes, const void* alpha,
                                  miopenTensorDescriptor_t a_tensor, const void* a,
                                  const void* beta, miopenTensorDescriptor_t c_tensor, void* c) {
  const auto body = [&] {
    Problem problem = problem_from(handle, reduction, a_tensor, c_tensor);
    if (problem.axes.list()->empty()) {
      refuse_as(&Statuses::mismatch, "C has lengths {}; an axis to reduce needs length 1",
                text_of(problem.lengths));
    }
    if (problem.operations.front().indices) {
      problem.index_strides = strides_without_gaps(output_lengths(problem), problem.output_strides);
    }
    run_on(handle,
           reduce_tensor_call(
               std::move(problem),
               {{indices, indices_bytes}, {workspace, workspace_bytes}, alpha, a, beta, c}));
  };
  return guarded(__func__, body, Family::reduce_tensor);
}

miopenStatus_t miopenReduceExtremeForward(miopenHandle_t handle, miopenTensorDescriptor_t x_tensor,
                                          const void* x, int32_t dim, miopenReduceExtremeOp_t op,
                                          miopenTensorDescriptor_t y_tensor, void* y,
                                          miopenTensorDescriptor_t indices_tensor, void* indices) {
  return guarded(__func__, [&] {
    Call call{problem_over_axis(handle, x_tensor, dim), x};
    Problem& problem = call.problem;
    problem.nan = Nan::omit;
    code_within(op, MIOPEN_REDUCE_EXTREME_ARGMIN, MIOPEN_REDUCE_EXTREME_MAX, "operation");
    const bool smallest = op == MIOPEN_REDUCE_EXTREME_ARGMIN || op == MIOPEN_REDUCE_EXTREME_MIN;
    Sizes index_strides = kept_strides(
        problem, described(indices_tensor, "the indices' descriptor"), "the tensor of indices");
    if (op <= MIOPEN_REDUCE_EXTREME_ARGMAX) {
      problem.operations = {{.op = smallest ? Op::argmin : Op::argmax, .index_type = Type::i32}};
      problem.output_strides = std::move(index_strides);
      call.output = {.values = indices};
    } else {
      set_values(problem,
                 {.op = smallest ? Op::min : Op::max, .indices = true, .index_type = Type::i32},
                 y_tensor);
      problem.index_strides = std::move(index_strides);
      call.output = {.values = y, .indices = indices};
    }
    run_on(handle, call);
  });
}

miopenStatus_t miopenGetReduceCalculationWorkspaceSize(miopenHandle_t handle,
                                                       miopenTensorDescriptor_t x_tensor,
                                                       int32_t dim, miopenReduceCalculationOp_t op,
                                                       miopenTensorDescriptor_t y_tensor,
                                                       size_t* bytes) {
  return guarded(__func__, [&] {
    *not_null(bytes, "the place for the size") =
        bytes_for_workspace(calculation_problem(handle, x_tensor, dim, op, y_tensor));
  });
}

miopenStatus_t miopenReduceCalculationForward(miopenHandle_t handle,
                                              miopenReduceCalculationNanPropagation_t nan,
                                              void* workspace, size_t workspace_bytes,
                                              miopenTensorDescriptor_t x_tensor, const void* x,
                                              int32_t dim, miopenReduceCalculationOp_t op,
                                              miopenTensorDescriptor_t y_tensor, void* y) {
  return guarded(__func__, [&] {
    Problem problem = calculation_problem(handle, x_tensor, dim, op, y_tensor);
    code_within(nan, MIOPEN_REDUCE_CALCULATION_NOT_PROPAGATE_NAN,
                MIOPEN_REDUCE_CALCULATION_PROPAGATE_NAN, "NaN option");
    if (nan == MIOPEN_REDUCE_CALCULATION_PROPAGATE_NAN) problem.nan = Nan::omit;
    run_on(handle, {std::move(problem), x, {.values = y}, {workspace, workspace_bytes}});
  });
}
