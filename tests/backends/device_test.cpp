// The GPU back ends on real devices.
#include <gtest/gtest.h>

#include <thread>

#include "backend/cuda/cuda_api.hpp"
#include "backend/gpu/targets.hpp"
#include "backend/vendor_library.hpp"
#include "backends/own_process.hpp"
#include "backends/probe_kernel.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {
namespace {

class GpuDeviceTest : public testing::TestWithParam<Backend> {
 protected:
  static constexpr LaunchShape plain{.grid = {3, 16, 2}, .threads = 128, .shared_bytes = 512};
  static constexpr std::uint32_t words = 3 * 16 * 2 * 128;

  void SetUp() override {
    try {
      device = open_device(GetParam(), 0);
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::unavailable) throw;
      GTEST_SKIP() << error.what();
    }
    binary = make_compiler(GetParam(), device->info().target)->compile(probe_source());
  }

  static void launch(const Kernel& kernel, void* output, std::uint64_t start, Stream stream,
                     const LaunchShape& shape = plain) {
    const ProbeArguments arguments{output, start};
    kernel.launch(shape, std::as_bytes(std::span(&arguments, 1)), stream);
  }

  void expect_numbers(const void* output, std::uint32_t start) const {
    std::vector<std::uint32_t> expected(words);
    for (std::uint32_t i = 0; i < words; ++i) {
      expected[i] = start + (i ^ (plain.threads - 1) ^ (device->info().wave_width - 1));
    }
    std::vector<std::uint32_t> found(words);
    device->services().copy_to_host(found.data(), output, 4 * words);
    EXPECT_EQ(found, expected);
  }

  void expect_a_launch_to_work(const LaunchShape& shape = plain) const {
    const DeviceBuffer output(*device, 4 * words);
    const DeviceStream stream(*device);
    const auto kernel = device->load(binary);
    EXPECT_GT(stream.time_us([&] { launch(*kernel, output.data(), 7, stream.get(), shape); }), 0);
    expect_numbers(output.data(), 7);
  }

  std::unique_ptr<Device> device;
  Binary binary;
};

TEST_P(GpuDeviceTest, LaunchesWithEveryFeatureThatItClaims) {
  expect_a_launch_to_work();
  LaunchShape shape = plain;
  shape.cluster = device->info().max_cluster;
  shape.early_start = device->info().early_start;
  expect_a_launch_to_work(shape);
}

TEST_P(GpuDeviceTest, ServesANewThread) {
  std::thread([&] { EXPECT_NO_THROW(expect_a_launch_to_work()); }).join();
}

TEST_P(GpuDeviceTest, LoadsAndAllocatesDuringACapture) {
  const DeviceBuffer output(*device, 4 * words);
  const DeviceStream stream(*device);
  std::unique_ptr<Kernel> kernel;
  const auto replay = stream.capture([&] {
    kernel = device->load(binary);
    void* workspace = device->allocate_on(stream.get(), 4 * words);
    launch(*kernel, workspace, 0, stream.get());
    device->free_on(stream.get(), workspace);
    launch(*kernel, output.data(), 9, stream.get());
  });
  for (int repeat = 0; repeat < 2; ++repeat) {
    device->services().fill(output.data(), std::byte{0}, output.size());
    replay();
    stream.synchronize();
    expect_numbers(output.data(), 9);
  }
}

TEST_P(GpuDeviceTest, AllocatesOnAStream) {
  const DeviceStream stream(*device);
  const auto kernel = device->load(binary);
  void* memory = device->allocate_on(stream.get(), 4 * words);
  launch(*kernel, memory, 5, stream.get());
  stream.synchronize();
  expect_numbers(memory, 5);
  device->free_on(stream.get(), memory);
  stream.synchronize();
}

TEST_P(GpuDeviceTest, GoesOnAfterErrors) {
  EXPECT_CONTAINS(error_of(Error::Kind::out_of_memory,
                           [&] { const DeviceBuffer huge(*device, std::size_t{1} << 45); }),
                  "35184372088832 bytes");
  EXPECT_CONTAINS(error_of(Error::Kind::device_failed,
                           [&] { static_cast<void>(device->load(Binary(100, std::byte{'x'}))); }),
                  "could not load a kernel");
  expect_a_launch_to_work();
}

INSTANTIATE_TEST_SUITE_P(, GpuDeviceTest, testing::Values(Backend::hip, Backend::cuda),
                         [](const auto& test) { return std::string(name_of(test.param)); });

using CudaContextTest = GpuDeviceTest;

void* current_cuda_context() {
  void* context = nullptr;
  cuda::driver().get_context(&context);
  return context;
}

TEST_P(CudaContextTest, AThreadWithoutOneStaysWithoutOne) {
  std::thread([&] {
    EXPECT_NO_THROW(expect_a_launch_to_work());
    EXPECT_EQ(current_cuda_context(), nullptr);
  }).join();
}

VendorLibrary cuda_driver_library() {
  return VendorLibrary({.title = "the driver",
                        .files = {"libcuda.so.1"},
                        .symbol = "cuInit",
                        .prefix_variable = "CUDA_PATH",
                        .usual_prefix = "/usr/local/cuda"});
}

/// The arguments must have the parameters' sizes.
template <class... Arguments>
VendorStatus call_driver(const char* name, Arguments... arguments) {
  VendorStatus (*function)(Arguments...) = nullptr;
  cuda_driver_library().bind(function, name);
  return function(arguments...);
}

TEST_P(CudaContextTest, AGreenOneGetsOnlyTheClustersThatItHas) {
  if (device->info().max_cluster == 1 ||
      cuda_driver_library().find("cuGreenCtxCreate") == nullptr) {
    GTEST_SKIP() << "the device has no clusters, or the driver no green contexts";
  }
  constexpr int processor_resource = 1;
  constexpr unsigned with_default_stream = 1;
  // Each has room for a CUdevResource.
  std::array<std::uint64_t, 64> whole{};
  std::array<std::uint64_t, 64> part{};
  unsigned parts = 1;
  void* description = nullptr;
  void* green = nullptr;
  void* context = nullptr;
  ASSERT_EQ(call_driver("cuDeviceGetDevResource", 0, &whole, processor_resource), 0);
  ASSERT_EQ(call_driver("cuDevSmResourceSplitByCount", &part, &parts, &whole,
                        static_cast<void*>(nullptr), 0U, 8U),
            0);
  ASSERT_EQ(call_driver("cuDevResourceGenerateDesc", &description, &part, 1U), 0);
  ASSERT_EQ(call_driver("cuGreenCtxCreate", &green, description, 0, with_default_stream), 0);
  ASSERT_EQ(call_driver("cuCtxFromGreenCtx", &context, green), 0);
  ASSERT_EQ(cuda::driver().push_context(context), 0);

  device = open_device(Backend::cuda, 0);
  LaunchShape shape = plain;
  shape.cluster = device->info().max_cluster;
  EXPECT_LE(shape.cluster, 8U);
  expect_a_launch_to_work(shape);
  device.reset();
  cuda::driver().pop_context(&context);
  EXPECT_EQ(call_driver("cuGreenCtxDestroy", green), 0);
}

TEST_P(CudaContextTest, TheApplicationsOwnIsUsed) {
  const VendorLibrary library = cuda_driver_library();
  VendorStatus (*create_context)(void**, unsigned, int) = nullptr;
  VendorStatus (*destroy_context)(void*) = nullptr;
  VendorStatus (*context_of_stream)(void*, void**) = nullptr;
  library.bind(create_context, "cuCtxCreate_v2");
  library.bind(destroy_context, "cuCtxDestroy_v2");
  library.bind(context_of_stream, "cuStreamGetCtx");
  void* own = nullptr;
  ASSERT_EQ(create_context(&own, 0, 0), 0);

  // This device was opened earlier, and stays in the primary context.
  expect_a_launch_to_work();
  EXPECT_EQ(current_cuda_context(), own);

  device = open_device(Backend::cuda, 0);
  expect_a_launch_to_work();
  void* used = nullptr;
  context_of_stream(DeviceStream(*device).get(), &used);
  EXPECT_EQ(used, own);
  device.reset();
  EXPECT_EQ(destroy_context(own), 0);
}

INSTANTIATE_TEST_SUITE_P(, CudaContextTest, testing::Values(Backend::cuda),
                         [](const auto&) { return "cuda"; });

}  // namespace
}  // namespace dynreduce::test
