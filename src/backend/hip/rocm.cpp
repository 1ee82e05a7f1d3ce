#include "backend/hip/rocm.hpp"

#include <utility>

namespace dynreduce::hip {
namespace {

LibraryQuery rocm_query(std::string_view title, std::vector<std::string> files, const char* symbol,
                        std::string sibling_folder = {}) {
  return {.title = title,
          .files = std::move(files),
          .symbol = symbol,
          .prefix_variable = "ROCM_PATH",
          .usual_prefix = "/opt/rocm",
          .sibling_folder = std::move(sibling_folder)};
}

LibraryQuery runtime_query() {
  return rocm_query("ROCm's HIP runtime, which the hip back end needs,",
                    {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"},
                    "hipInit");
}

}  // namespace

const VendorLibrary& runtime_library() {
  static const VendorLibrary library(runtime_query());
  return library;
}

// A runtime may not load the binaries of a later release, so the compiler beside it comes first.
// Early releases of ROCm 5 have hipRTC inside the runtime.
const VendorLibrary& hiprtc_library() {
  static const VendorLibrary library(rocm_query(
      "hipRTC, ROCm's compiler,",
      {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libhiprtc.so", "libamdhip64.so.5"},
      "hiprtcCompileProgram", VendorLibrary::folder_if_loaded(runtime_query())));
  return library;
}

// hipRTC opens comgr by a name that several releases share, and so gets the copy opened here.
const VendorLibrary& comgr_library() {
  static const VendorLibrary library(
      rocm_query("comgr, which ROCm's compiler needs,",
                 {"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"},
                 "amd_comgr_get_isa_name", hiprtc_library().folder()));
  return library;
}

}  // namespace dynreduce::hip
