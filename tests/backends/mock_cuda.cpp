// Stands in for NVIDIA's driver, with one sm_90, and for NVRTC. It is set up through variables:
// MOCK_CUDA_VERSION, and MOCK_CUDA_CLUSTER for the context's largest cluster, where 0 fails the
// query.
#include <algorithm>
#include <cstdlib>

#include "backend/cuda/cuda_api.hpp"

namespace {

constexpr int unknown_error = 999;

int own_context = 0;
int pushed_contexts = 0;
bool allows_large_clusters = false;

int setting(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 0 : static_cast<int>(std::strtol(text, nullptr, 10));
}

template <class Value>
int answer(Value* place, Value value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

using namespace dynreduce;

int cuDriverGetVersion(int* version) { return answer(version, setting("MOCK_CUDA_VERSION")); }

int cuGetErrorName(int /*status*/, const char** /*name*/) { return unknown_error; }

int cuDeviceGetCount(int* count) { return answer(count, 1); }

int cuDeviceGetAttribute(int* value, int which, int /*device*/) {
  if (which == cuda::major_capability) return answer(value, 9);
  if (which == cuda::has_clusters) return answer(value, 1);
  return unknown_error;
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  return answer<void*>(context, &own_context);
}

int cuCtxGetCurrent(void** context) {
  return answer<void*>(context, pushed_contexts > 0 ? &own_context : nullptr);
}

int cuCtxPushCurrent_v2(void* /*context*/) { return answer(&pushed_contexts, pushed_contexts + 1); }

int cuCtxPopCurrent_v2(void** /*context*/) { return answer(&pushed_contexts, pushed_contexts - 1); }

int cuFuncSetAttribute(void* /*function*/, int which, int value) {
  return which == cuda::allow_large_clusters ? answer(&allows_large_clusters, value != 0) : 0;
}

int cuOccupancyMaxPotentialClusterSize(int* blocks, void* /*function*/,
                                       const cuda::LaunchConfig* /*config*/) {
  const int offered = setting("MOCK_CUDA_CLUSTER");
  if (offered == 0 || pushed_contexts == 0) return unknown_error;
  return answer(blocks, allows_large_clusters ? offered : std::min(offered, 8));
}

int nvrtcVersion(int* major, int* /*minor*/) { return answer(major, 12); }
}
// NOLINTEND(readability-identifier-naming)
