/* As much of cuDNN's API as cudnn_program.c and libdynreduce_cudnn.so use. */
#pragma once

#include <stddef.h>

/* NOLINTBEGIN(readability-identifier-naming): the names are cuDNN's. */

#define CUDNN_DIM_MAX 8

typedef struct Handle* cudnnHandle_t;
typedef struct TensorDescriptor* cudnnTensorDescriptor_t;
typedef struct ReduceDescriptor* cudnnReduceTensorDescriptor_t;

size_t cudnnGetVersion(void);

int cudnnCreate(cudnnHandle_t* handle);
int cudnnDestroy(cudnnHandle_t handle);
int cudnnSetStream(cudnnHandle_t handle, void* stream);
int cudnnGetStream(cudnnHandle_t handle, void** stream);

int cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensor);
int cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor);
int cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int type, int rank,
                               const int* lengths, const int* strides);
int cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int capacity, int* type, int* rank,
                               int* lengths, int* strides);

int cudnnCreateReduceTensorDescriptor(cudnnReduceTensorDescriptor_t* reduction);
int cudnnDestroyReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduction);
int cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduction, int op,
                                   int compute_type, int nan, int indices, int indices_type);
int cudnnGetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduction, int* op,
                                   int* compute_type, int* nan, int* indices, int* indices_type);

int cudnnGetReductionIndicesSize(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t reduction,
                                 cudnnTensorDescriptor_t a_tensor, cudnnTensorDescriptor_t c_tensor,
                                 size_t* bytes);
int cudnnGetReductionWorkspaceSize(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t reduction,
                                   cudnnTensorDescriptor_t a_tensor,
                                   cudnnTensorDescriptor_t c_tensor, size_t* bytes);
int cudnnReduceTensor(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t reduction, void* indices,
                      size_t indices_bytes, void* workspace, size_t workspace_bytes,
                      const void* alpha, cudnnTensorDescriptor_t a_tensor, const void* a,
                      const void* beta, cudnnTensorDescriptor_t c_tensor, void* c);

/* NOLINTEND(readability-identifier-naming) */
