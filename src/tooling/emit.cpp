#include "tooling/emit.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "backend/gpu/targets.hpp"
#include "backend/hip/amd_arguments.hpp"
#include "core/errors.hpp"
#include "jit/argument_block.hpp"
#include "jit/source.hpp"

namespace dynreduce {
namespace {

std::vector<std::byte> content_from(std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::string hex_digits_of(std::span<const std::byte> bytes) {
  std::string digits;
  for (const std::byte byte : bytes) digits += fmt::format("{:02x}", std::to_integer<int>(byte));
  return digits;
}

}  // namespace

DeviceInfo with_plain_launches(DeviceInfo device) {
  device.max_cluster = 1;
  return device;
}

std::vector<EmittedFile> emit(const Reduction& reduction, const Schedule& schedule,
                              std::span<const Output> outputs, const Compiler& compiler) {
  if (const std::optional<MapSpec>& map = reduction.computation.map) {
    refuse("{} is a transform; only the launches of reductions can be emitted",
           name_of(map->function));
  }
  ArgumentBlock arguments(reduction, {}, outputs, nullptr);
  std::vector<EmittedFile> files;
  auto launches = nlohmann::ordered_json::array();
  for (const Launch& launch : schedule.launches) {
    const std::string stem =
        fmt::format("{}-{}", launches.size(), launch.signature.variant.family->name);
    const std::string source = source_of(launch.signature);
    files.push_back({stem + ".src", content_from(source)});
    files.push_back({stem + ".bin", compiler.compile(source)});

    nlohmann::ordered_json& entry = launches.emplace_back();
    entry["binary"] = stem + ".bin";
    entry["entry"] = kernel_entry;
    entry["grid"] = launch.shape.grid;
    entry["block"] = std::array<std::uint32_t, 3>{launch.shape.threads, 1, 1};
    entry["shared_bytes"] = launch.shape.shared_bytes;
    const std::span<const std::byte> own = arguments.for_launch(launch);
    entry["arguments"] = amd_generation(launch.signature.target) != 0
                             ? hex_digits_of(hip::AmdArguments(own, launch.shape).bytes())
                             : hex_digits_of(own);
    for (const auto& [name, offset] : pointer_offsets(reduction.computation)) {
      entry["pointers"][name] = offset;
    }
    entry["signature"] = text_of(launch.signature);
    entry["workspace_bytes"] = schedule.workspace_bytes;
  }
  files.push_back({"launches.json", content_from(launches.dump(2) + "\n")});
  return files;
}

}  // namespace dynreduce
