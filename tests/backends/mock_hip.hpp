// A stand-in for ROCm's runtime that runs nothing. Tests set and read this state.
#pragma once

#include <array>
#include <string>
#include <vector>

struct MockHip {
  struct Device {
    std::string target;
    int processors;
    int wave_width;
  };
  struct Call {
    std::string name;
    int device;
    bool relaxed;
  };

  std::vector<Device> devices{{"gfx90a:sramecc+:xnack-", 110, 64}, {"gfx1101", 30, 32}};
  int current_device = 0;
  int capture_mode = 0;
  int last_error = 0;
  /// Not 0 while every stream is being captured.
  unsigned long long capture_id = 0;
  std::vector<Call> calls;
  /// The call of this name fails with that status.
  std::string failing_call;
  int failure = 0;
  /// Those of the latest allocation.
  std::size_t allocated_bytes = 0;
  /// Allocations, modules, pools, streams, events and graphs that are not yet released.
  int live_objects = 0;

  std::array<unsigned, 7> launch_shape{};
  void* launch_stream = nullptr;
  std::string launch_arguments;
};

extern "C" MockHip* mock_hip();
