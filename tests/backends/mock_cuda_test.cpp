// The cuda back end on drivers and installations that no one machine has.
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "backend/backend.hpp"
#include "backend/cuda/cuda_api.hpp"
#include "backend/hip/platform.hpp"
#include "backend/vendor_library.hpp"
#include "backends/own_process.hpp"
#include "tooling/calibration.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {
namespace {

/// A folder of copies of the mock, whose driver is the one that this process finds.
class MockInstallation {
 public:
  explicit MockInstallation(const char* driver_version) {
    if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot create " + root_);
    setenv("MOCK_CUDA_VERSION", driver_version, 1);
    setenv("CUDA_PATH", install("toolkit", "libcuda.so.1").c_str(), 1);
  }
  MockInstallation(const MockInstallation&) = delete;
  MockInstallation& operator=(const MockInstallation&) = delete;
  ~MockInstallation() { std::filesystem::remove_all(root_); }

  /// Returns the folder.
  std::string install(const char* folder, const char* file) {
    const std::filesystem::path place = std::filesystem::path(root_) / folder;
    std::filesystem::create_directories(place);
    std::filesystem::copy_file(program_folder() + "/libmock_cuda.so", place / file);
    return place;
  }

 private:
  std::string root_ = testing::TempDir() + "dynreduce-XXXXXX";
};

class MockCuda : public testing::Test {
 protected:
  void SetUp() override {
    if (hip::make_foreign_compiler("sm_90")) GTEST_SKIP() << "this build links CUDA";
  }

  /// In the order in which the Python package offers pip's folders.
  static std::string nvrtc_among_both_wheels(MockInstallation& cuda) {
    add_library_folder(cuda.install("cu13", "libnvrtc.so.13"));
    add_library_folder(cuda.install("cuda_nvrtc", "libnvrtc.so.12"));
    return cuda::nvrtc().version;
  }
};

TEST_F(MockCuda, ClustersAreAsLargeAsTheContextAllows) {
  in_own_process([] {
    const MockInstallation installation("13000");
    for (const auto& [offered, used] :
         {std::pair{"16", 16}, {"32", 16}, {"12", 8}, {"8", 8}, {"2", 2}, {"1", 1}, {"0", 8}}) {
      setenv("MOCK_CUDA_CLUSTER", offered, 1);
      EXPECT_EQ(open_device(Backend::cuda, 0)->info().max_cluster, used) << offered;
    }
    void* context = nullptr;
    cuda::driver().get_context(&context);
    EXPECT_EQ(context, nullptr);
  });
}

TEST_F(MockCuda, AnEngineTakesTheStoredCalibrationOfItsDevice) {
  in_own_process([] {
    MockInstallation installation("13000");
    setenv("DYNREDUCE_CALIBRATION", installation.install("cu13", "libnvrtc.so.13").c_str(), 1);
    DeviceInfo device = device_of(Engine({.backend = Backend::cuda})).info();
    EXPECT_NE(device.calibration.plain.trip_us, 7);
    device.calibration.plain.trip_us = 7;
    CalibrationWriter(device).store(device.calibration);
    EXPECT_EQ(device_of(Engine({.backend = Backend::cuda})).info().calibration.plain.trip_us, 7);
  });
}

TEST_F(MockCuda, ACuda12DriverGetsNvrtc12FromAnyFolder) {
  in_own_process([] {
    MockInstallation installation("12080");
    installation.install("toolkit", "libnvrtc.so");
    EXPECT_CONTAINS(nvrtc_among_both_wheels(installation), "libnvrtc.so.12");
  });
}

TEST_F(MockCuda, ACuda13DriverGetsTheNvrtcOfTheFirstFolder) {
  in_own_process([] {
    MockInstallation installation("13000");
    EXPECT_CONTAINS(nvrtc_among_both_wheels(installation), "libnvrtc.so.13");
  });
}

TEST_F(MockCuda, CudaPathChoosesAnEarlierNvrtc) {
  in_own_process([] {
    MockInstallation installation("13000");
    installation.install("toolkit", "libnvrtc.so.12");
    EXPECT_CONTAINS(nvrtc_among_both_wheels(installation), "libnvrtc.so.12");
  });
}

}  // namespace
}  // namespace dynreduce::test
