// Every call that the engine binds, succeeding and doing nothing. mock_cuda.cpp overrides a few.
#include "backend/cuda/cuda_api.hpp"

// NOLINTBEGIN
#define STUB(member, name, ...) \
  extern "C" [[gnu::weak]] int name(__VA_ARGS__) { return 0; }
#define SHARED_STUB(member, cuda, hip, ...) STUB(member, cuda, __VA_ARGS__)

namespace dynreduce {
DYNREDUCE_GPU_CALLS(SHARED_STUB)
DYNREDUCE_CUDA_CALLS(STUB)
DYNREDUCE_RTC_CALLS(SHARED_STUB)
DYNREDUCE_NVRTC_CALLS(STUB)
}  // namespace dynreduce
// NOLINTEND
