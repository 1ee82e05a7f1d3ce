// Finding libraries, targets and devices, and what is said when there are none.
#include <gtest/gtest.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

#include "backend/backend.hpp"
#include "backend/gpu/targets.hpp"
#include "backend/hip/platform.hpp"
#include "backend/vendor_library.hpp"
#include "backends/own_process.hpp"
#include "dynreduce/log.hpp"

namespace dynreduce::test {
namespace {

TEST(Targets, DescribeTheChip) {
  struct Expected {
    const char* target;
    int processors;
    int wave_width;
  };
  for (const auto& [target, processors, wave_width] :
       {Expected{"gfx908", 120, 64}, Expected{"gfx90a", 104, 64}, Expected{"gfx942", 304, 64},
        Expected{"gfx1030", 80, 32}, Expected{"gfx1100", 96, 32}, Expected{"gfx1201", 64, 32}}) {
    const DeviceInfo info = describe_target(target);
    EXPECT_EQ(info.backend, Backend::hip);
    EXPECT_EQ(info.target, target);
    EXPECT_EQ(info.processors, processors);
    EXPECT_EQ(info.wave_width, wave_width);
    EXPECT_EQ(info.shared_bytes_per_block, 65536);
    EXPECT_LT(info.max_blocks * 256, i64{1} << 32);
    EXPECT_EQ(info.max_cluster, 1);
    EXPECT_FALSE(info.early_start);
  }
  const DeviceInfo hopper = describe_target("sm_90");
  EXPECT_EQ(hopper.backend, Backend::cuda);
  EXPECT_EQ(hopper.processors, 132);
  EXPECT_EQ(hopper.max_cluster, 16);
  EXPECT_TRUE(hopper.early_start);
  EXPECT_FALSE(describe_target("sm_89").early_start);
  EXPECT_EQ(describe_target("gfx90a:sramecc+:xnack-").target, "gfx90a");
}

TEST(Targets, DescribeTheNewerAmdChips) {
  const DeviceInfo instinct = describe_target("gfx950");
  EXPECT_EQ(instinct.processors, 256);
  EXPECT_EQ(instinct.wave_width, 64);
  EXPECT_EQ(instinct.shared_bytes_per_block, 160 << 10);
  const DeviceInfo ryzen = describe_target("gfx1151");
  EXPECT_EQ(ryzen.processors, 40);
  EXPECT_EQ(ryzen.wave_width, 32);
  EXPECT_EQ(ryzen.gigabytes_per_second, 256);
}

TEST(Targets, AChipWithoutADescriptionIsLikeItsNearestRelative) {
  for (const auto& [target, relative] : {std::pair{"gfx803", "gfx906"},
                                         {"gfx90c", "gfx906"},
                                         {"gfx940", "gfx942"},
                                         {"gfx1010", "gfx1030"},
                                         {"gfx1101", "gfx1100"},
                                         {"gfx1150", "gfx1102"},
                                         {"gfx1152", "gfx1102"},
                                         {"gfx1200", "gfx1201"},
                                         {"gfx9-generic", "gfx906"},
                                         {"gfx9-4-generic", "gfx942"},
                                         {"gfx10-3-generic", "gfx1030"},
                                         {"sm_121", "sm_120"}}) {
    EXPECT_EQ(typical_gpu(target).target, target);
    EXPECT_EQ(typical_gpu(target).name, "like the " + typical_gpu(relative).name);
    EXPECT_EQ(typical_gpu(target).wave_width, typical_gpu(relative).wave_width);
  }
}

TEST(Targets, UnknownNamesAreRefusedWithTheKnownOnes) {
  for (const char* name : {"", "gfx", "gfx999", "sm_9O", "sm_90 -G", "GFX90A"}) {
    const auto message = error_of(Error::Kind::invalid_argument, [&] { describe_target(name); });
    EXPECT_CONTAINS(message, "'" + std::string(name) + "'");
    EXPECT_CONTAINS(message, "gfx90a, gfx942");
    EXPECT_CONTAINS(message, "sm_90");
  }
  for (const char* name :
       {"", "gfx90a -O0", "gfx9- -O0-generic", "sm_90 -G", "sm_-90", "x86-64-v3"}) {
    for (const Backend backend : {Backend::hip, Backend::cuda}) {
      EXPECT_CONTAINS(
          error_of(Error::Kind::invalid_argument, [&] { make_compiler(backend, name); }),
          "has no target '" + std::string(name) + "'");
    }
  }
}

std::string loaded_libraries() {
  std::string names;
  dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t, void* text) {
        *static_cast<std::string*>(text) += std::string(library->dlpi_name) + "\n";
        return 0;
      },
      &names);
  return names;
}

TEST(VendorLibraries, NoneIsNeededToStartOrToLookUpAKernel) {
  if (hip::make_foreign_compiler("sm_90")) GTEST_SKIP() << "this build links CUDA";
  in_own_process([] {
    for (const std::string& target : gpu_target_names()) {
      EXPECT_FALSE(make_compiler(describe_target(target).backend, target)->options().empty());
    }
    const std::string names = loaded_libraries();
    EXPECT_CONTAINS(names, "libc.so");
    for (const char* vendor : {"libamd", "libhip", "libhsa", "libcuda", "libnvrtc"}) {
      EXPECT_PRED_FORMAT2(testing::IsNotSubstring, vendor, names);
    }
  });
}

LibraryQuery query_for(const std::string& file, const char* symbol) {
  return {.title = "the test's library",
          .files = {"libdynreduce-absent.so", file},
          .symbol = symbol,
          .prefix_variable = "DYNREDUCE_TEST_PREFIX",
          .usual_prefix = "/nonexistent"};
}

TEST(VendorLibraries, TheMessageSaysWhatWasTried) {
  std::string folder = testing::TempDir() + "dynreduce-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  const std::string broken = folder + "/libbroken.so";
  std::ofstream(broken) << "no library";
  setenv("DYNREDUCE_TEST_PREFIX", folder.c_str(), 1);
  const std::string message = error_of(Error::Kind::unavailable, [] {
    const VendorLibrary library(query_for("libbroken.so", "anything"));
  });
  unsetenv("DYNREDUCE_TEST_PREFIX");
  unlink(broken.c_str());
  rmdir(folder.c_str());

  EXPECT_CONTAINS(message, "the test's library was not found");
  EXPECT_CONTAINS(message, "libdynreduce-absent.so, libbroken.so under $DYNREDUCE_TEST_PREFIX");
  EXPECT_CONTAINS(message, broken + " is unusable");
}

TEST(VendorLibraries, AMissingFunctionIsNamed) {
  const VendorLibrary library(query_for("libm.so.6", "cos"));
  double (*function)(double) = nullptr;
  library.bind(function, "cos");
  EXPECT_EQ(function(0), 1);
  EXPECT_CONTAINS(error_of(Error::Kind::unavailable, [&] { library.bind(function, "cosine"); }),
                  "lacks cosine");
  EXPECT_CONTAINS(library.fingerprint("cos"), "libm");
  EXPECT_EQ(library.fingerprint("cosine"), "");
}

TEST(VendorLibraries, ALastResortServesOnlyWhereNothingElseDoes) {
  LibraryQuery query = query_for("libm.so.6", "ldexp");
  query.last_resorts = {"libc.so.6"};
  EXPECT_NE(VendorLibrary(query).find("cos"), nullptr);
  query.files.pop_back();
  EXPECT_EQ(VendorLibrary(query).find("cos"), nullptr);
}

TEST(VendorLibraries, AddedFoldersAreSearched) {
  if (access((program_folder() + "/libmock_hip.so").c_str(), F_OK) != 0) {
    GTEST_SKIP() << "this build has no mock of HIP";
  }
  in_own_process([] {
    const LibraryQuery query = query_for("libmock_hip.so", "mock_hip");
    error_of(Error::Kind::unavailable, [&] { const VendorLibrary library(query); });
    add_library_folder(program_folder());
    EXPECT_EQ(VendorLibrary(query).folder(), program_folder());
  });
}

TEST(Devices, OnePastTheLastIsUnavailable) {
  in_own_process([] {
    for (const Backend backend : {Backend::hip, Backend::cuda}) {
      EXPECT_CONTAINS(error_of(Error::Kind::unavailable, [&] { open_device(backend, 1000); }),
                      std::string(name_of(backend)) + " back end");
    }
  });
}

TEST(Devices, AreHiddenByEachVariableThatTheirRuntimeHeeds) {
  in_own_process([] {
    const auto hidden_with = [](const char* hip, const char* cuda, const char* rocr) {
      for (const auto& [name, value] : {std::pair{"HIP_VISIBLE_DEVICES", hip},
                                        {"CUDA_VISIBLE_DEVICES", cuda},
                                        {"ROCR_VISIBLE_DEVICES", rocr}}) {
        value != nullptr ? setenv(name, value, 1) : unsetenv(name);
      }
      return std::string(gpus_are_hidden(Backend::hip) ? "hip" : "") +
             (gpus_are_hidden(Backend::cuda) ? "cuda" : "");
    };
    EXPECT_EQ(hidden_with(nullptr, nullptr, nullptr), "");
    EXPECT_EQ(hidden_with(nullptr, "-1", nullptr), "hipcuda");
    EXPECT_EQ(hidden_with(nullptr, "", "0"), "hipcuda");
    EXPECT_EQ(hidden_with("0", "-1", nullptr), "cuda");
    EXPECT_EQ(hidden_with("-1", "0", nullptr), "hip");
    EXPECT_EQ(hidden_with("0", "0", ""), "hip");
  });
}

TEST(Devices, WithEveryGpuHiddenTheCpuIsChosenQuietly) {
  in_own_process([] {
    setenv("HIP_VISIBLE_DEVICES", "-1", 1);
    setenv("CUDA_VISIBLE_DEVICES", "-1", 1);
    set_log_callback([](std::string_view message) { ADD_FAILURE() << message; });
    EXPECT_EQ(open_best_device(0)->info().backend, Backend::cpu);
  });
}

}  // namespace
}  // namespace dynreduce::test
