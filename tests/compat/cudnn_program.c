/* Usage: cudnn_program BACKEND
 * Knows only cuDNN's API. It makes each call that standard input describes, as cudnn_calls.py
 * writes it, with fresh descriptors, and writes back what happened. */
#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "device.h"

typedef struct {
  int op, compute_type, nan, indices, indices_type;
  /* The operation for which the workspace is sized. */
  int sized_op;
  int scales_are_doubles;
  double alpha, beta;
  /* Bytes to deny having, and to move the workspace by. */
  size_t indices_lack, workspace_lack, workspace_shift;
  int captures, timed_repeats;
} Request;

typedef struct {
  cudnnTensorDescriptor_t descriptor;
  char* memory;
  size_t bytes, first_byte;
} Tensor;

typedef struct {
  int describe_status, query_status, status;
  size_t indices_bytes, workspace_bytes, graph_nodes;
  double time_us;
} Reply;

static double next_number(void) {
  double number = 0;
  if (fread(&number, sizeof number, 1, stdin) != 1) exit(2);
  return number;
}

static int next_int(void) { return (int)next_number(); }

static size_t next_size(void) { return (size_t)next_number(); }

static Request next_request(void) {
  Request request;
  int* const codes[] = {&request.op,       &request.compute_type,       &request.nan,
                        &request.indices,  &request.indices_type,       &request.sized_op,
                        &request.captures, &request.scales_are_doubles, &request.timed_repeats};
  for (size_t i = 0; i < sizeof codes / sizeof *codes; ++i) *codes[i] = next_int();
  request.alpha = next_number();
  request.beta = next_number();
  request.indices_lack = next_size();
  request.workspace_lack = next_size();
  request.workspace_shift = next_size();
  return request;
}

static Tensor next_buffer(void) {
  Tensor tensor = {.bytes = next_size()};
  void* contents = malloc(tensor.bytes);
  if (fread(contents, 1, tensor.bytes, stdin) != tensor.bytes) exit(2);
  tensor.memory = device_allocate(tensor.bytes);
  device_copy(tensor.memory, contents, tensor.bytes);
  free(contents);
  return tensor;
}

static Tensor described(Tensor tensor, Reply* reply) {
  tensor.first_byte = next_size();
  const int type = next_int();
  const int rank = next_int();
  int lengths[CUDNN_DIM_MAX];
  int strides[CUDNN_DIM_MAX];
  for (int axis = 0; axis < rank; ++axis) lengths[axis] = next_int();
  for (int axis = 0; axis < rank; ++axis) strides[axis] = next_int();
  cudnnCreateTensorDescriptor(&tensor.descriptor);
  const int status = cudnnSetTensorNdDescriptor(tensor.descriptor, type, rank, lengths, strides);
  if (status != 0) reply->describe_status = status;
  return tensor;
}

static void send_and_free(Tensor tensor) {
  void* contents = malloc(tensor.bytes);
  device_copy(contents, tensor.memory, tensor.bytes);
  fwrite(contents, 1, tensor.bytes, stdout);
  free(contents);
  device_free(tensor.memory);
}

static double now_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static size_t less(size_t bytes, size_t lack) { return bytes > lack ? bytes - lack : 0; }

static int set_reduction(cudnnReduceTensorDescriptor_t reduction, const Request* request, int op) {
  return cudnnSetReduceTensorDescriptor(reduction, op, request->compute_type, request->nan,
                                        request->indices, request->indices_type);
}

static void reduce(cudnnHandle_t handle, cudnnReduceTensorDescriptor_t reduction,
                   const Request* request, Tensor a, Tensor c, void* indices, Reply* reply) {
  reply->describe_status = set_reduction(reduction, request, request->sized_op);
  if (reply->describe_status != 0) return;
  reply->query_status = cudnnGetReductionWorkspaceSize(handle, reduction, a.descriptor,
                                                       c.descriptor, &reply->workspace_bytes);
  set_reduction(reduction, request, request->op);
  cudnnGetReductionIndicesSize(handle, reduction, a.descriptor, c.descriptor,
                               &reply->indices_bytes);

  char* workspace = device_allocate(reply->workspace_bytes + request->workspace_shift);
  const float floats[] = {(float)request->alpha, 0, (float)request->beta, 0};
  const void* alpha = request->scales_are_doubles ? (const void*)&request->alpha : &floats[0];
  const void* beta = request->scales_are_doubles ? (const void*)&request->beta : &floats[2];
  double start = 0;
  if (request->captures) device_begin_capture();
  for (int repeat = 0; repeat <= request->timed_repeats && reply->status == 0; ++repeat) {
    if (repeat == 1) {
      device_finish();
      start = now_us();
    }
    reply->status = cudnnReduceTensor(
        handle, reduction, indices, less(reply->indices_bytes, request->indices_lack),
        workspace ? workspace + request->workspace_shift : NULL,
        less(reply->workspace_bytes, request->workspace_lack), alpha, a.descriptor,
        a.memory + a.first_byte, beta, c.descriptor, c.memory + c.first_byte);
  }
  if (request->captures) reply->graph_nodes = device_launch_captured();
  device_finish();
  if (start != 0) reply->time_us = (now_us() - start) / request->timed_repeats;
  device_free(workspace);
}

/* Serves one request, which may keep the input of the one before. */
static void serve(cudnnHandle_t handle, bool keeps_input, Tensor* input) {
  Reply reply = {0};
  const Request request = next_request();
  if (!keeps_input) {
    device_free(input->memory);
    *input = next_buffer();
  }
  const Tensor a = described(*input, &reply);
  const Tensor c = described(next_buffer(), &reply);
  const Tensor indices = next_buffer();
  cudnnReduceTensorDescriptor_t reduction = NULL;
  cudnnCreateReduceTensorDescriptor(&reduction);
  if (reply.describe_status == 0) reduce(handle, reduction, &request, a, c, indices.memory, &reply);
  cudnnDestroyReduceTensorDescriptor(reduction);
  cudnnDestroyTensorDescriptor(a.descriptor);
  cudnnDestroyTensorDescriptor(c.descriptor);

  printf("%d %d %d %zu %zu %zu %f\n", reply.describe_status, reply.query_status, reply.status,
         reply.indices_bytes, reply.workspace_bytes, reply.graph_nodes, reply.time_us);
  send_and_free(c);
  send_and_free(indices);
  fflush(stdout);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  device_open(argv[1]);
  cudnnHandle_t handle = NULL;
  if (cudnnCreate(&handle) != 0 || cudnnSetStream(handle, device_stream()) != 0) return 1;
  printf("%zu\n", cudnnGetVersion());
  fflush(stdout);
  Tensor input = {0};
  for (int mark = getchar(); mark != EOF; mark = getchar()) serve(handle, mark == '=', &input);
  device_free(input.memory);
  return cudnnDestroy(handle);
}
