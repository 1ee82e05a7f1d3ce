/* Stands in for MIOpen: it only keeps handles and descriptors. As in the original, sizes have 64
 * bits, and miopenGetTensorDescriptor cuts them down to ints. */
#include <miopen/miopen.h>
#include <stdlib.h>

#define MOST_AXES 16

struct miopenHandle {
  miopenAcceleratorQueue_t stream;
};

struct miopenTensorDescriptor {
  int rank;
  size_t lengths[MOST_AXES], strides[MOST_AXES];
  miopenDataType_t type;
};

struct miopenReduceTensorDescriptor {
  int options[5];
};

/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations. */
#define LIFETIME(create, destroy, type, name) \
  miopenStatus_t create(type* name) {         \
    *(name) = calloc(1, sizeof **(name));     \
    return miopenStatusSuccess;               \
  }                                           \
  miopenStatus_t destroy(type name) {         \
    free(name);                               \
    return miopenStatusSuccess;               \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

LIFETIME(miopenCreate, miopenDestroy, miopenHandle_t, handle)
LIFETIME(miopenCreateTensorDescriptor, miopenDestroyTensorDescriptor, miopenTensorDescriptor_t,
         tensor)
LIFETIME(miopenCreateReduceTensorDescriptor, miopenDestroyReduceTensorDescriptor,
         miopenReduceTensorDescriptor_t, reduction)

miopenStatus_t miopenSetStream(miopenHandle_t handle, miopenAcceleratorQueue_t stream) {
  handle->stream = stream;
  return miopenStatusSuccess;
}

miopenStatus_t miopenGetStream(miopenHandle_t handle, miopenAcceleratorQueue_t* stream) {
  *stream = handle->stream;
  return miopenStatusSuccess;
}

miopenStatus_t miopenSetTensorDescriptorV2(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                           int rank, const size_t* lengths, const size_t* strides) {
  tensor->type = type;
  tensor->rank = rank;
  size_t packed = 1;
  for (int axis = rank - 1; axis >= 0; packed *= lengths[axis--]) {
    tensor->lengths[axis] = lengths[axis];
    tensor->strides[axis] = strides ? strides[axis] : packed;
  }
  return miopenStatusSuccess;
}

miopenStatus_t miopenGetTensorDescriptorSize(miopenTensorDescriptor_t tensor, int* rank) {
  *rank = tensor->rank;
  return miopenStatusSuccess;
}

miopenStatus_t miopenGetTensorDescriptor(miopenTensorDescriptor_t tensor, miopenDataType_t* type,
                                         int* lengths, int* strides) {
  *type = tensor->type;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    lengths[axis] = (int)tensor->lengths[axis];
    strides[axis] = (int)tensor->strides[axis];
  }
  return miopenStatusSuccess;
}

miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t tensor, size_t* bytes) {
  static const size_t element_bytes[] = {2, 4, 4, 1, 4, 2, 8, 1, 1, 8};
  size_t last = 0;
  for (int axis = 0; axis < tensor->rank; ++axis) {
    last += (tensor->lengths[axis] - 1) * tensor->strides[axis];
  }
  *bytes = (last + 1) * element_bytes[tensor->type];
  return miopenStatusSuccess;
}

miopenStatus_t miopenSetReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction,
                                               miopenReduceTensorOp_t op,
                                               miopenDataType_t compute_type,
                                               miopenNanPropagation_t nan,
                                               miopenReduceTensorIndices_t indices,
                                               miopenIndicesType_t indices_type) {
  *reduction =
      (struct miopenReduceTensorDescriptor){{op, compute_type, nan, indices, indices_type}};
  return miopenStatusSuccess;
}

miopenStatus_t miopenGetReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction,
                                               miopenReduceTensorOp_t* op,
                                               miopenDataType_t* compute_type,
                                               miopenNanPropagation_t* nan,
                                               miopenReduceTensorIndices_t* indices,
                                               miopenIndicesType_t* indices_type) {
  *op = reduction->options[0];
  *compute_type = reduction->options[1];
  *nan = reduction->options[2];
  *indices = reduction->options[3];
  *indices_type = reduction->options[4];
  return miopenStatusSuccess;
}
