// The hip back end's use of the runtime, on a mock of it.
#include "backends/mock_hip.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <stdexcept>

#include "backend/hip/platform.hpp"
#include "backends/own_process.hpp"

namespace dynreduce::test {
namespace {

/// Loads the mock as an application would load its own ROCm, which the back end must then prefer.
void with_mock(void (*body)(MockHip&)) {
  if (hip::make_foreign_compiler("sm_90")) GTEST_SKIP() << "this build has HIP compiled in";
  in_own_process([body] {
    void* library = dlopen((program_folder() + "/libmock_hip.so").c_str(), RTLD_LAZY);
    if (library == nullptr) GTEST_SKIP() << "this build has no mock of HIP";
    MockHip& mock = *reinterpret_cast<decltype(&mock_hip)>(dlsym(library, "mock_hip"))();
    body(mock);
    EXPECT_EQ(mock.live_objects, 0);
    EXPECT_EQ(mock.last_error, 0);
    EXPECT_EQ(mock.capture_mode, 0);
  });
}

/// The names of the calls since the last time.
std::string take_calls(MockHip& mock) {
  std::string names;
  for (const MockHip::Call& call : mock.calls) {
    names += (names.empty() ? "" : " ") + call.name + (call.relaxed ? "(relaxed)" : "");
  }
  mock.calls.clear();
  return names;
}

TEST(MockHip, DescribesDevices) {
  with_mock([](MockHip&) {
    const DeviceInfo instinct = open_device(Backend::hip, 0)->info();
    EXPECT_EQ(instinct.backend, Backend::hip);
    EXPECT_EQ(instinct.target, "gfx90a");
    EXPECT_EQ(instinct.name, "Mock 0 gfx803");
    EXPECT_EQ(instinct.processors, 110);
    EXPECT_EQ(instinct.wave_width, 64);

    const DeviceInfo radeon = open_device(Backend::hip, 1)->info();
    EXPECT_EQ(radeon.target, "gfx1101");
    EXPECT_EQ(radeon.processors, 60);
    EXPECT_EQ(radeon.wave_width, 32);
    EXPECT_EQ(radeon.shared_bytes_per_block, 65536);
    EXPECT_DOUBLE_EQ(radeon.gigabytes_per_second, 600);
  });
}

TEST(MockHip, SaysWhyADeviceIsUnavailable) {
  with_mock([](MockHip& mock) {
    const auto opening = [](int ordinal) {
      return error_of(Error::Kind::unavailable, [=] { open_device(Backend::hip, ordinal); });
    };
    EXPECT_CONTAINS(opening(2), "no device 2; it has 2");
    mock.devices[1].wave_width = 64;
    EXPECT_CONTAINS(opening(1), "waves of 64 lanes");
    mock.devices[0].target = "";
    EXPECT_CONTAINS(opening(0), "names no target");
    mock.devices.clear();
    EXPECT_CONTAINS(opening(0), "the hip back end found no device");
  });
}

TEST(MockHip, LaunchesWithOneCall) {
  with_mock([](MockHip& mock) {
    const auto device = open_device(Backend::hip, 0);
    take_calls(mock);
    const auto kernel = device->load(Binary(8));
    EXPECT_EQ(take_calls(mock), "hipModuleLoadData(relaxed) hipModuleGetFunction(relaxed)");

    const std::string arguments = "sixteen bytes...";
    kernel->launch({.grid = {7, 5, 3}, .threads = 128, .shared_bytes = 512},
                   std::as_bytes(std::span(arguments)), &mock);
    EXPECT_EQ(take_calls(mock), "hipModuleLaunchKernel");
    EXPECT_EQ(mock.launch_shape, (std::array<unsigned, 7>{7, 5, 3, 128, 1, 1, 512}));
    EXPECT_EQ(mock.launch_stream, &mock);
    EXPECT_EQ(mock.launch_arguments, arguments);
  });
}

TEST(MockHip, WorksOnItsOwnDeviceAndRestoresTheCallers) {
  with_mock([](MockHip& mock) {
    const auto device = open_device(Backend::hip, 1);
    take_calls(mock);
    DeviceServices& services = device->services();
    Stream stream = services.create_stream();
    void* memory = services.allocate(8);
    const auto launch = [&] { device->load(Binary(8))->launch({}, Binary(8), stream); };
    services.fill(memory, std::byte{1}, 8);
    services.copy_to_device(memory, &stream, 8);
    services.copy_to_host(&stream, memory, 8);
    EXPECT_EQ(services.time_us(stream, launch), 250);
    services.capture(stream, launch)();
    device->free_on(stream, device->allocate_on(stream, 8));
    services.synchronize(stream);
    services.free(memory);
    services.destroy_stream(stream);

    EXPECT_GT(mock.calls.size(), 30U);
    for (const MockHip::Call& call : mock.calls) {
      if (call.name != "hipGraphExecDestroy") {
        EXPECT_EQ(call.device, 1) << call.name;
      }
    }
    EXPECT_EQ(mock.current_device, 0);
  });
}

TEST(MockHip, FetchesWithoutWaitingForOtherStreams) {
  with_mock([](MockHip& mock) {
    const auto device = open_device(Backend::hip, 0);
    take_calls(mock);
    int word = 0;
    device->fetch(nullptr, &word, &word, sizeof word);
    ASSERT_EQ(mock.calls.size(), 2U);
    EXPECT_EQ(mock.calls[0].name, "hipMemcpyDtoHAsync");
    EXPECT_EQ(mock.calls[1].name, "hipStreamSynchronize");
  });
}

TEST(MockHip, OrdersWorkspacesOnTheStreamWithOrWithoutPools) {
  with_mock([](MockHip& mock) {
    const auto calls_for_workspace = [&](Device& device) {
      take_calls(mock);
      device.free_on(nullptr, device.allocate_on(nullptr, 100));
      return take_calls(mock);
    };
    const auto pooled = open_device(Backend::hip, 0);
    EXPECT_CONTAINS(calls_for_workspace(*pooled), "hipMemPoolCreate(relaxed)");
    EXPECT_EQ(calls_for_workspace(*pooled),
              "hipMallocFromPoolAsync(relaxed) hipFreeAsync(relaxed)");
    EXPECT_EQ(calls_for_workspace(*open_device(Backend::hip, 1)),
              "hipMalloc hipStreamSynchronize hipFree");
  });
}

TEST(MockHip, ReportsFailuresAndLeavesNothingBehind) {
  with_mock([](MockHip& mock) {
    const auto device = open_device(Backend::hip, 1);
    mock.failing_call = "hipMalloc";
    mock.failure = 2;
    EXPECT_CONTAINS(error_of(Error::Kind::out_of_memory,
                             [&] { static_cast<void>(device->services().allocate(123)); }),
                    "allocate 123 bytes");

    mock.failure = 209;
    for (const char* call :
         {"hipModuleLoadData", "hipModuleGetFunction", "hipModuleLaunchKernel"}) {
      mock.failing_call = call;
      EXPECT_CONTAINS(error_of(Error::Kind::device_failed,
                               [&] { device->load(Binary(8))->launch({}, Binary(8), nullptr); }),
                      "a mock failure (HIP error 209)");
    }

    const auto throwing = [] { throw std::runtime_error("from the captured work"); };
    EXPECT_THROW(static_cast<void>(device->services().capture(nullptr, throwing)),
                 std::runtime_error);
    EXPECT_CONTAINS(take_calls(mock), "hipStreamEndCapture hipGraphDestroy");
    EXPECT_EQ(mock.current_device, 0);
  });
}

}  // namespace
}  // namespace dynreduce::test
