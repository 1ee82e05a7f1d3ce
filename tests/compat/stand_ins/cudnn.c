/* Stands in for cuDNN: it only keeps handles and descriptors.
 * $STAND_IN_VERSION sets the release that it claims to be. */
#include "cudnn.h"

#include <stdlib.h>
#include <string.h>

struct Handle {
  void* stream;
};

struct TensorDescriptor {
  int type, rank, lengths[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
};

struct ReduceDescriptor {
  int op, compute_type, nan, indices, indices_type;
};

size_t cudnnGetVersion(void) {
  const char* version = getenv("STAND_IN_VERSION");
  return version ? strtoul(version, NULL, 10) : 91900;
}

int cudnnCreate(cudnnHandle_t* handle) {
  *handle = calloc(1, sizeof **handle);
  return 0;
}

int cudnnDestroy(cudnnHandle_t handle) {
  free(handle);
  return 0;
}

int cudnnSetStream(cudnnHandle_t handle, void* stream) {
  handle->stream = stream;
  return 0;
}

int cudnnGetStream(cudnnHandle_t handle, void** stream) {
  *stream = handle->stream;
  return 0;
}

int cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor) {
  *tensor = calloc(1, sizeof **tensor);
  return 0;
}

int cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor) {
  free(tensor);
  return 0;
}

int cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int type, int rank,
                               const int* lengths, const int* strides) {
  tensor->type = type;
  tensor->rank = rank;
  memcpy(tensor->lengths, lengths, rank * sizeof(int));
  memcpy(tensor->strides, strides, rank * sizeof(int));
  return 0;
}

int cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int capacity, int* type, int* rank,
                               int* lengths, int* strides) {
  *type = tensor->type;
  *rank = tensor->rank;
  for (int axis = 0; axis < tensor->rank && axis < capacity; ++axis) {
    lengths[axis] = tensor->lengths[axis];
    strides[axis] = tensor->strides[axis];
  }
  return 0;
}

int cudnnCreateReduceTensorDescriptor(cudnnReduceTensorDescriptor_t* reduction) {
  *reduction = calloc(1, sizeof **reduction);
  return 0;
}

int cudnnDestroyReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduction) {
  free(reduction);
  return 0;
}

int cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduction, int op,
                                   int compute_type, int nan, int indices, int indices_type) {
  *reduction = (struct ReduceDescriptor){op, compute_type, nan, indices, indices_type};
  return 0;
}

int cudnnGetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduction, int* op,
                                   int* compute_type, int* nan, int* indices, int* indices_type) {
  *op = reduction->op;
  *compute_type = reduction->compute_type;
  *nan = reduction->nan;
  *indices = reduction->indices;
  *indices_type = reduction->indices_type;
  return 0;
}
