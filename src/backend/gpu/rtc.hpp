// The calls that NVRTC and hipRTC have in common.
#pragma once

#include "backend/backend.hpp"
#include "backend/gpu/runtime.hpp"

namespace dynreduce {

// CALL(member, NVRTC's name, hipRTC's name, parameters...)
#define DYNREDUCE_RTC_CALLS(CALL)                                                              \
  CALL(create, nvrtcCreateProgram, hiprtcCreateProgram, void**, const char*, const char*, int, \
       const char**, const char**)                                                             \
  CALL(destroy, nvrtcDestroyProgram, hiprtcDestroyProgram, void**)                             \
  CALL(build, nvrtcCompileProgram, hiprtcCompileProgram, void*, int, const char**)             \
  CALL(get_log_size, nvrtcGetProgramLogSize, hiprtcGetProgramLogSize, void*, std::size_t*)     \
  CALL(get_log, nvrtcGetProgramLog, hiprtcGetProgramLog, void*, char*)                         \
  CALL(get_code_size, nvrtcGetCUBINSize, hiprtcGetCodeSize, void*, std::size_t*)               \
  CALL(get_code, nvrtcGetCUBIN, hiprtcGetCode, void*, char*)

struct Rtc {
  DYNREDUCE_RTC_CALLS(DYNREDUCE_SHARED_MEMBER)

  /// For messages.
  std::string_view name;

  /// Throws Kind::compile_failed with the compiler's log.
  [[nodiscard]] Binary compile(const std::string& source,
                               const std::vector<std::string>& options) const;
};

}  // namespace dynreduce
