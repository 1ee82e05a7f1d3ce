/* The part of MIOpen's C API that libdynreduce_miopen.so provides: the reductions, with the handles
 * and descriptors that they need. Names, values and parameters are MIOpen's own. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(readability-identifier-naming): the names are MIOpen's. */

/* Programs built for HIP count on this header for HIP's own. Others need no HIP. */
#if defined(__HIP_PLATFORM_AMD__) || defined(__HIP_PLATFORM_HCC__) || \
    defined(__HIP_PLATFORM_NVIDIA__)
#include <hip/hip_runtime_api.h>
#else
typedef struct ihipStream_t* hipStream_t;
#endif

/* As in C, an enumeration may hold any int, so that a bad value can be refused. */
#ifdef __cplusplus
#define DYNREDUCE_ANY_INT : int
extern "C" {
#else
#define DYNREDUCE_ANY_INT
#endif
#pragma GCC visibility push(default)

/* On the cuda back end, a cudaStream_t cast to this type. The CPU ignores it. */
typedef hipStream_t miopenAcceleratorQueue_t;

typedef struct miopenHandle* miopenHandle_t;
typedef struct miopenTensorDescriptor* miopenTensorDescriptor_t;
typedef struct miopenReduceTensorDescriptor* miopenReduceTensorDescriptor_t;

typedef enum DYNREDUCE_ANY_INT {
  miopenStatusSuccess = 0,
  miopenStatusNotInitialized = 1,
  miopenStatusInvalidValue = 2,
  miopenStatusBadParm = 3,
  miopenStatusAllocFailed = 4,
  miopenStatusInternalError = 5,
  miopenStatusNotImplemented = 6,
  miopenStatusUnknownError = 7,
  miopenStatusUnsupportedOp = 8,
  miopenStatusGpuOperationsSkipped = 9,
  miopenStatusVersionMismatch = 10,
} miopenStatus_t;

/* The 8-bit floats can be described but not reduced. */
typedef enum DYNREDUCE_ANY_INT {
  miopenHalf = 0,
  miopenFloat = 1,
  miopenInt32 = 2,
  miopenInt8 = 3,
  miopenBFloat16 = 5,
  miopenDouble = 6,
  miopenFloat8_fnuz = 7,
  miopenBFloat8_fnuz = 8,
  miopenInt64 = 9,
  /* Their names in earlier releases. */
  miopenFloat8 = miopenFloat8_fnuz,
  miopenBFloat8 = miopenBFloat8_fnuz,
} miopenDataType_t;

/* From version 1 on there are AMAX, AVG, NORM1 and NORM2. */
#define MIOPEN_API_VERSION_REDUCE_TENSOR 1

/* AMAX is the largest magnitude. */
typedef enum DYNREDUCE_ANY_INT {
  MIOPEN_REDUCE_TENSOR_ADD = 0,
  MIOPEN_REDUCE_TENSOR_MUL = 1,
  MIOPEN_REDUCE_TENSOR_MIN = 2,
  MIOPEN_REDUCE_TENSOR_MAX = 3,
  MIOPEN_REDUCE_TENSOR_AMAX = 4,
  MIOPEN_REDUCE_TENSOR_AVG = 5,
  MIOPEN_REDUCE_TENSOR_NORM1 = 6,
  MIOPEN_REDUCE_TENSOR_NORM2 = 7,
} miopenReduceTensorOp_t;

/* Only MIN, MAX and AMAX heed it. The others always propagate. */
typedef enum DYNREDUCE_ANY_INT {
  MIOPEN_NOT_PROPAGATE_NAN = 0,
  MIOPEN_PROPAGATE_NAN = 1,
} miopenNanPropagation_t;

typedef enum DYNREDUCE_ANY_INT {
  MIOPEN_REDUCE_TENSOR_NO_INDICES = 0,
  MIOPEN_REDUCE_TENSOR_FLATTENED_INDICES = 1,
} miopenReduceTensorIndices_t;

/* Indices can only be 32-bit. */
typedef enum DYNREDUCE_ANY_INT {
  MIOPEN_32BIT_INDICES = 0,
  MIOPEN_64BIT_INDICES = 1,
  MIOPEN_16BIT_INDICES = 2,
  MIOPEN_8BIT_INDICES = 3,
} miopenIndicesType_t;

typedef enum DYNREDUCE_ANY_INT {
  MIOPEN_REDUCE_EXTREME_ARGMIN = 1,
  MIOPEN_REDUCE_EXTREME_ARGMAX = 2,
  MIOPEN_REDUCE_EXTREME_MIN = 3,
  MIOPEN_REDUCE_EXTREME_MAX = 4,
} miopenReduceExtremeOp_t;

typedef enum DYNREDUCE_ANY_INT {
  MIOPEN_REDUCE_CALCULATION_PROD = 1,
  MIOPEN_REDUCE_CALCULATION_SUM = 2,
} miopenReduceCalculationOp_t;

/* As in MIOpen, and against its name, it is PROPAGATE_NAN that leaves NaNs out. */
typedef enum DYNREDUCE_ANY_INT {
  MIOPEN_REDUCE_CALCULATION_NOT_PROPAGATE_NAN = 0,
  MIOPEN_REDUCE_CALCULATION_PROPAGATE_NAN = 1,
} miopenReduceCalculationNanPropagation_t;

/* The status's name. A call that fails also names the cause on standard error. */
const char* miopenGetErrorString(miopenStatus_t status);

/* A handle belongs to the device that is current when it is made, and starts on the null stream. */
miopenStatus_t miopenCreate(miopenHandle_t* handle);
miopenStatus_t miopenCreateWithStream(miopenHandle_t* handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenDestroy(miopenHandle_t handle);
miopenStatus_t miopenSetStream(miopenHandle_t handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenGetStream(miopenHandle_t handle, miopenAcceleratorQueue_t* stream);

/* While profiling is on, each reduction waits for its kernels, and the handle keeps their time. */
miopenStatus_t miopenEnableProfiling(miopenHandle_t handle, bool enable);
miopenStatus_t miopenGetKernelTime(miopenHandle_t handle, float* milliseconds);

miopenStatus_t miopenCreateTensorDescriptor(miopenTensorDescriptor_t* tensor);
miopenStatus_t miopenDestroyTensorDescriptor(miopenTensorDescriptor_t tensor);

/* Lengths and strides are at least 1, and count elements. Null strides mean packed. */
miopenStatus_t miopenSetTensorDescriptor(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                         int rank, const int* lengths, const int* strides);
miopenStatus_t miopenSetTensorDescriptorV2(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                           int rank, const size_t* lengths, const size_t* strides);
miopenStatus_t miopenSet4dTensorDescriptor(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                           int n, int c, int h, int w);
miopenStatus_t miopenSet4dTensorDescriptorEx(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                             int n, int c, int h, int w, int n_stride, int c_stride,
                                             int h_stride, int w_stride);

miopenStatus_t miopenGetTensorDescriptorSize(miopenTensorDescriptor_t tensor, int* rank);
/* Each result may be null. It fails if one does not fit in an int. */
miopenStatus_t miopenGetTensorDescriptor(miopenTensorDescriptor_t tensor, miopenDataType_t* type,
                                         int* lengths, int* strides);
/* From the start of the first element to the end of the last. */
miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t tensor, size_t* bytes);

miopenStatus_t miopenCreateReduceTensorDescriptor(miopenReduceTensorDescriptor_t* reduction);
miopenStatus_t miopenDestroyReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction);
miopenStatus_t miopenSetReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction,
                                               miopenReduceTensorOp_t op,
                                               miopenDataType_t compute_type,
                                               miopenNanPropagation_t nan,
                                               miopenReduceTensorIndices_t indices,
                                               miopenIndicesType_t indices_type);
miopenStatus_t miopenGetReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction,
                                               miopenReduceTensorOp_t* op,
                                               miopenDataType_t* compute_type,
                                               miopenNanPropagation_t* nan,
                                               miopenReduceTensorIndices_t* indices,
                                               miopenIndicesType_t* indices_type);

miopenStatus_t miopenGetReductionIndicesSize(miopenHandle_t handle,
                                             miopenReduceTensorDescriptor_t reduction,
                                             miopenTensorDescriptor_t a_tensor,
                                             miopenTensorDescriptor_t c_tensor, size_t* bytes);
/* The size depends on the lengths alone, so one workspace serves every operation. */
miopenStatus_t miopenGetReductionWorkspaceSize(miopenHandle_t handle,
                                               miopenReduceTensorDescriptor_t reduction,
                                               miopenTensorDescriptor_t a_tensor,
                                               miopenTensorDescriptor_t c_tensor, size_t* bytes);

/* c = alpha * reduce(a) + beta * c, over each axis that has length 1 in c. The scales are on the
 * host: doubles if a is double, else floats. With beta 0, c is not read. */
miopenStatus_t miopenReduceTensor(miopenHandle_t handle, miopenReduceTensorDescriptor_t reduction,
                                  void* indices, size_t indices_bytes, void* workspace,
                                  size_t workspace_bytes, const void* alpha,
                                  miopenTensorDescriptor_t a_tensor, const void* a,
                                  const void* beta, miopenTensorDescriptor_t c_tensor, void* c);

/* These reduce the one axis `dim`, which the outputs' descriptors omit. */

/* NaNs are left out. Indices are 32-bit. ARGMIN and ARGMAX ignore y and its descriptor. */
miopenStatus_t miopenReduceExtremeForward(miopenHandle_t handle, miopenTensorDescriptor_t x_tensor,
                                          const void* x, int32_t dim, miopenReduceExtremeOp_t op,
                                          miopenTensorDescriptor_t y_tensor, void* y,
                                          miopenTensorDescriptor_t indices_tensor, void* indices);

miopenStatus_t miopenGetReduceCalculationWorkspaceSize(miopenHandle_t handle,
                                                       miopenTensorDescriptor_t x_tensor,
                                                       int32_t dim, miopenReduceCalculationOp_t op,
                                                       miopenTensorDescriptor_t y_tensor,
                                                       size_t* bytes);
miopenStatus_t miopenReduceCalculationForward(miopenHandle_t handle,
                                              miopenReduceCalculationNanPropagation_t nan,
                                              void* workspace, size_t workspace_bytes,
                                              miopenTensorDescriptor_t x_tensor, const void* x,
                                              int32_t dim, miopenReduceCalculationOp_t op,
                                              miopenTensorDescriptor_t y_tensor, void* y);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#undef DYNREDUCE_ANY_INT

/* NOLINTEND(readability-identifier-naming) */
