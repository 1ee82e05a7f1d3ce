// AMD's code object manager, which knows the compiler's targets and reads its binaries.
#pragma once

#include <cstdint>

#include "backend/backend.hpp"
#include "backend/gpu/runtime.hpp"

namespace dynreduce::hip {

/// Every comgr handle is a struct of this form, passed by value.
struct ComgrHandle {
  std::uint64_t value = 0;
};

inline constexpr int comgr_executable = 8;

// CALL(member, comgr's name, parameters...)
#define DYNREDUCE_COMGR_CALLS(CALL)                                                          \
  CALL(count_targets, amd_comgr_get_isa_count, std::size_t*)                                 \
  CALL(get_target, amd_comgr_get_isa_name, std::size_t, const char**)                        \
  CALL(create_data, amd_comgr_create_data, int, hip::ComgrHandle*)                           \
  CALL(release_data, amd_comgr_release_data, hip::ComgrHandle)                               \
  CALL(set_data, amd_comgr_set_data, hip::ComgrHandle, std::size_t, const char*)             \
  CALL(get_metadata, amd_comgr_get_data_metadata, hip::ComgrHandle, hip::ComgrHandle*)       \
  CALL(destroy_node, amd_comgr_destroy_metadata, hip::ComgrHandle)                           \
  CALL(look_up, amd_comgr_metadata_lookup, hip::ComgrHandle, const char*, hip::ComgrHandle*) \
  CALL(index_list, amd_comgr_index_list_metadata, hip::ComgrHandle, std::size_t,             \
       hip::ComgrHandle*)                                                                    \
  CALL(get_text, amd_comgr_get_metadata_string, hip::ComgrHandle, std::size_t*, char*)

struct Comgr {
  DYNREDUCE_COMGR_CALLS(DYNREDUCE_MEMBER)
  void (*get_version)(std::size_t*, std::size_t*) = nullptr;

  /// 208 for 2.8, which came with ROCm 6.2.
  std::size_t release = 0;
  /// Bare names.
  std::vector<std::string> targets;

  /// Nothing if the binary is not a code object with a kernel.
  [[nodiscard]] std::optional<KernelResources> resources(const Binary& binary) const;
};

/// Filled on first use. Throws Kind::unavailable for as long as it cannot be.
const Comgr& comgr();

}  // namespace dynreduce::hip
