// HIP's NVIDIA platform: inline wrappers over CUDA, with which an NVIDIA GPU can test the hip back
// end. Unlike every other build, this one needs both SDKs and links CUDA's libraries.
#include <bit>

#include "backend/cuda/cuda_backend.hpp"
#include "backend/gpu/rtc.hpp"
#include "backend/gpu/targets.hpp"
#include "backend/hip/platform.hpp"
#include "core/errors.hpp"
#include "tests/hip_on_nvidia/nvidia_headers.hpp"

namespace dynreduce::hip {
namespace {

/// Gives a function of HIP the table's types.
template <auto Function>
struct Adapter;

template <class Result, class... Theirs, Result (*Function)(Theirs...)>
struct Adapter<Function> {
  template <class... Ours>
  static void bind(VendorStatus (*&member)(Ours...)) {
    member = [](Ours... ours) -> VendorStatus { return Function(std::bit_cast<Theirs>(ours)...); };
  }
};

#define DYNREDUCE_ADAPT(member, name, ...) Adapter<&name>::bind(table.member);
#define DYNREDUCE_ADAPT_HIP(member, cuda, hip, ...) DYNREDUCE_ADAPT(member, hip)

/// HIP's module calls go to CUDA's driver, which needs a context. A new thread has none yet.
VendorStatus get_device_with_context(int* device) {
  const hipError_t status = hipGetDevice(device);
  CUcontext context = nullptr;
  cuCtxGetCurrent(&context);
  return status == hipSuccess && context == nullptr ? hipSetDevice(*device) : status;
}

/// Here hipRTC is NVRTC, and gives PTX.
class NvidiaHiprtc final : public Compiler {
 public:
  explicit NvidiaHiprtc(int generation) : generation_(generation) {}

  [[nodiscard]] std::string version() const override {
    int major = 0;
    int minor = 0;
    hiprtcVersion(&major, &minor);
    return fmt::format("hipRTC on NVRTC {}.{}", major, minor);
  }

  [[nodiscard]] std::vector<std::string> options() const override {
    return nvrtc_options(fmt::format("compute_{}", generation_));
  }

  [[nodiscard]] Binary compile(const std::string& source) const override {
    Rtc table;
    table.name = "hipRTC";
    DYNREDUCE_RTC_CALLS(DYNREDUCE_ADAPT_HIP)
    return table.compile(source, options());
  }

 private:
  int generation_;
};

}  // namespace

bool may_have_device() { return true; }

Runtime load_runtime() {
  Runtime table;
  DYNREDUCE_GPU_CALLS(DYNREDUCE_ADAPT_HIP)
  DYNREDUCE_HIP_CALLS(DYNREDUCE_ADAPT)
  table.get_current = get_device_with_context;
  table.get_error_text = [](int status) {
    return hipGetErrorString(static_cast<hipError_t>(status));
  };
  table.end_marker = reinterpret_cast<std::uintptr_t>(HIP_LAUNCH_PARAM_END);
  return table;
}

std::string target_of(int ordinal) {
  return fmt::format("sm_{}{}",
                     runtime().attribute(ordinal, hipDeviceAttributeComputeCapabilityMajor, 0),
                     runtime().attribute(ordinal, hipDeviceAttributeComputeCapabilityMinor, 0));
}

std::unique_ptr<Compiler> make_foreign_compiler(const std::string& target) {
  const int generation = nvidia_generation(target);
  return generation == 0 ? nullptr : std::make_unique<NvidiaHiprtc>(generation);
}

}  // namespace dynreduce::hip
