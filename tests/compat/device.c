#include "device.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* cuda;
static void* stream;

static void check_driver(int status, const char* call) {
  if (status == 0) return;
  fprintf(stderr, "%s failed with status %d\n", call, status);
  exit(1);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the lists bring their own. */
#define DRIVER(name, parameters, arguments) ((int(*) parameters)dlsym(cuda, #name)) arguments
#define CALL_DRIVER(name, parameters, arguments) \
  check_driver(DRIVER(name, parameters, arguments), #name)

void device_open(const char* backend) {
  /* A sanitized library must not be loaded into the CPU's kernel compiler. */
  unsetenv("LD_PRELOAD");
  if (strcmp(backend, "cpu") == 0) {
    setenv("DYNREDUCE_COMPAT_BACKEND", "cpu", 1);
    return;
  }
  cuda = dlopen("libcuda.so.1", RTLD_LAZY);
  if (cuda == NULL || DRIVER(cuInit, (unsigned), (0)) != 0) exit(77);
  void* context = NULL;
  CALL_DRIVER(cuDevicePrimaryCtxRetain, (void**, int), (&context, 0));
  CALL_DRIVER(cuCtxSetCurrent, (void*), (context));
  const unsigned non_blocking = 1;
  CALL_DRIVER(cuStreamCreate, (void**, unsigned), (&stream, non_blocking));
}

bool device_is_gpu(void) { return cuda != NULL; }

void* device_stream(void) { return stream; }

void device_finish(void) {
  if (cuda) CALL_DRIVER(cuStreamSynchronize, (void*), (stream));
}

void* device_allocate(size_t bytes) {
  if (bytes == 0) return NULL;
  if (!cuda) return malloc(bytes);
  void* memory = NULL;
  CALL_DRIVER(cuMemAlloc_v2, (void**, size_t), (&memory, bytes));
  return memory;
}

void device_free(void* memory) {
  if (!cuda) {
    free(memory);
  } else if (memory != NULL) {
    CALL_DRIVER(cuMemFree_v2, (void*), (memory));
  }
}

void device_copy(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  if (!cuda) {
    memcpy(to, from, bytes);
    return;
  }
  CALL_DRIVER(cuMemcpyAsync, (void*, const void*, size_t, void*), (to, from, bytes, stream));
  device_finish();
}

void device_begin_capture(void) {
  const int strictest_mode = 0;
  if (cuda) CALL_DRIVER(cuStreamBeginCapture_v2, (void*, int), (stream, strictest_mode));
}

size_t device_launch_captured(void) {
  if (!cuda) return 0;
  void* graph = NULL;
  void* instance = NULL;
  size_t nodes = 0;
  CALL_DRIVER(cuStreamEndCapture, (void*, void**), (stream, &graph));
  CALL_DRIVER(cuGraphGetNodes, (void*, void*, size_t*), (graph, NULL, &nodes));
  CALL_DRIVER(cuGraphInstantiateWithFlags, (void**, void*, unsigned long long),
              (&instance, graph, 0));
  CALL_DRIVER(cuGraphLaunch, (void*, void*), (instance, stream));
  device_finish();
  CALL_DRIVER(cuGraphExecDestroy, (void*), (instance));
  CALL_DRIVER(cuGraphDestroy, (void*), (graph));
  return nodes;
}
