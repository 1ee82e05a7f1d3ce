// MIOpen's handles and descriptors, as the reductions need them. The own_ files make them;
// real_objects.cpp reads those of a real MIOpen. Each library has one of the two.
#pragma once

#include <miopen/miopen.h>

#include <cstddef>
#include <optional>

#include "compat/common/reduce_tensor.hpp"
#include "compat/common/status.hpp"

namespace dynreduce::compat::miopen {

struct TensorFields {
  miopenDataType_t type = miopenFloat;
  Sizes lengths;
  Sizes strides;
};

struct ReductionFields {
  miopenReduceTensorOp_t op = MIOPEN_REDUCE_TENSOR_ADD;
  miopenDataType_t compute_type = miopenFloat;
  miopenNanPropagation_t nan = MIOPEN_NOT_PROPAGATE_NAN;
  miopenReduceTensorIndices_t indices = MIOPEN_REDUCE_TENSOR_NO_INDICES;
  miopenIndicesType_t indices_type = MIOPEN_32BIT_INDICES;
};

// No pointer is null.
TensorFields fields_of(miopenTensorDescriptor_t tensor);
ReductionFields fields_of(miopenReduceTensorDescriptor_t reduction);
void run_on(miopenHandle_t handle, const Call& call);

// The rest is common to both.

/// Refuses a type that cannot be reduced.
Type type_of(miopenDataType_t type);

/// What miopenGetTensorNumBytes gives. Empty if a size is below 1 where it matters, or on overflow.
std::optional<std::size_t> span_bytes(const TensorFields& tensor);

/// The ReduceTensor family answers much with UnknownError, where the rest has finer codes.
enum class Family { reduce_tensor, other };

const Statuses& statuses_of(Family family);

template <class Body>
miopenStatus_t guarded(const char* call, const Body& body, Family family = Family::other) {
  return static_cast<miopenStatus_t>(status_of(call, statuses_of(family), body));
}

}  // namespace dynreduce::compat::miopen
