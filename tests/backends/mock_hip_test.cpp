// The hip back end's use of the runtime, on a mock of it.
#include "backends/mock_hip.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <stdexcept>

#include "backend/hip/kept_workspaces.hpp"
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
    const std::array<std::uint32_t, 4> sizes{128, 7, 5, 3};
    EXPECT_EQ(mock.launch_arguments,
              arguments + std::string(reinterpret_cast<const char*>(sizes.data()), sizeof sizes));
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

/// The address of the workspace that one call would get.
void* use_workspace(Device& device, Stream stream, std::size_t bytes = 100) {
  void* const memory = device.allocate_on(stream, bytes);
  device.free_on(stream, memory);
  return memory;
}

Stream stream_number(std::uintptr_t number) { return reinterpret_cast<Stream>(16 * number); }

TEST(MockHip, ReusesAWorkspaceWithoutAPoolAndWithoutWaiting) {
  with_mock([](MockHip& mock) {
    for (const int ordinal : {0, 1}) {
      const auto device = open_device(Backend::hip, ordinal);
      for (Stream stream : {stream_number(0), stream_number(1)}) {
        take_calls(mock);
        const void* const first = use_workspace(*device, stream);
        EXPECT_EQ(take_calls(mock),
                  "hipMalloc(relaxed) hipEventCreateWithFlags(relaxed) hipEventRecord(relaxed)");
        EXPECT_EQ(use_workspace(*device, stream, 200), first);
        EXPECT_EQ(take_calls(mock), "hipStreamWaitEvent(relaxed) hipEventRecord(relaxed)");
      }
    }
  });
}

TEST(MockHip, GivesNoWorkspaceThatMayBeInUseOrIsTooSmall) {
  with_mock([](MockHip& mock) {
    const auto device = open_device(Backend::hip, 1);
    Stream stream = stream_number(1);
    void* const held = device->allocate_on(stream, 100);
    const void* const second = use_workspace(*device, stream);
    EXPECT_NE(second, held);
    device->free_on(stream, held);

    for (const void* other : {use_workspace(*device, stream_number(2)),
                              use_workspace(*device, stream, mock.allocated_bytes + 1)}) {
      EXPECT_NE(other, held);
      EXPECT_NE(other, second);
    }
    use_workspace(*device, stream, 3'000'001);
    EXPECT_GE(mock.allocated_bytes, 3'000'001U);
  });
}

TEST(MockHip, KeepsFewIdleWorkspaces) {
  with_mock([](MockHip& mock) {
    using Kept = hip::KeptWorkspaces;
    const auto device = open_device(Backend::hip, 1);
    const auto blocks = [&] { return static_cast<std::size_t>(mock.live_objects / 2); };
    for (int number = 1; number <= 200; ++number) use_workspace(*device, stream_number(number));
    EXPECT_EQ(blocks(), Kept::most_idle_blocks);

    const void* last = nullptr;
    for (int number = 1; number <= 20; ++number) {
      last = use_workspace(*device, stream_number(number), Kept::most_idle_bytes / 8);
    }
    EXPECT_EQ(blocks(), 8U);
    use_workspace(*device, nullptr, Kept::most_idle_bytes + 1);
    EXPECT_EQ(blocks(), 8U);
    EXPECT_EQ(use_workspace(*device, stream_number(20)), last);
  });
}

TEST(MockHip, AGraphHasItsWorkspaceToItselfForGood) {
  with_mock([](MockHip& mock) {
    const auto device = open_device(Backend::hip, 1);
    Stream stream = stream_number(1);
    const void* const ordinary = use_workspace(*device, stream);

    mock.capture_id = 1;
    take_calls(mock);
    const void* const captured = use_workspace(*device, stream);
    EXPECT_NE(captured, ordinary);
    EXPECT_EQ(use_workspace(*device, stream), captured);
    EXPECT_EQ(take_calls(mock), "hipMalloc(relaxed)");
    EXPECT_NE(use_workspace(*device, stream_number(2)), captured);
    mock.capture_id = 2;
    EXPECT_NE(use_workspace(*device, stream), captured);

    mock.capture_id = 0;
    EXPECT_EQ(use_workspace(*device, stream), ordinary);
    use_workspace(*device, nullptr, hip::KeptWorkspaces::most_idle_bytes);
    // Three in graphs, and the last one with its event.
    EXPECT_EQ(mock.live_objects, 3 + 2);
  });
}

TEST(MockHip, LosesNoWorkspaceToAFailure) {
  with_mock([](MockHip& mock) {
    const auto device = open_device(Backend::hip, 1);
    mock.failure = 209;
    for (const char* call : {"hipStreamWaitEvent", "hipMalloc", "hipEventCreateWithFlags"}) {
      if (mock.failing_call.empty()) use_workspace(*device, nullptr);
      mock.failing_call = call;
      error_of(Error::Kind::device_failed, [&] { use_workspace(*device, nullptr); });
      EXPECT_EQ(mock.live_objects, 0) << call;
    }
    // Nothing would order the next use after this one.
    mock.failing_call = "hipEventRecord";
    use_workspace(*device, nullptr);
    EXPECT_EQ(mock.live_objects, 0);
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
