#include "backends/inspection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "backend/gpu/targets.hpp"
#include "backends/amd_machine_code.hpp"
#include "kernel_templates/common/arguments.h"
#include "kernel_templates/platform/amd_launch.h"
#include "plan/formula.hpp"
#include "plan/gpu/cost.hpp"

namespace dynreduce::test {
namespace {

/// The compiler rightly loads nothing to count elements, or to multiply the non-zero booleans.
/// Nor does the second stage of a function without a map read all elements.
bool ignores_its_input(const Signature& signature) {
  const Computation& computation = signature.computation;
  if (computation.map) {
    return computation.map->function == Function::cross_entropy &&
           signature.variant.family->name.starts_with("map-");
  }
  const Op op = computation.operations.front().op;
  return (op == Op::count && !computation.omit_nan) ||
         (op == Op::prod_nonzero && computation.input == Type::boolean);
}

/// Of the widest array whose slots take one load each. A transform's slots are those of its input.
int widest_element_bytes(const Signature& signature) {
  if (signature.computation.map) return static_cast<int>(size_of(signature.computation.input));
  if (signature.variant.stored) return static_cast<int>(size_of(*signature.variant.stored));
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < signature.computation.arrays(); ++i) {
    if (signature.variant.readings.at(i) != Reading::contiguous) continue;
    bytes = std::max(bytes, size_of(signature.computation.type_of_array(i)));
  }
  return static_cast<int>(bytes);
}

void add_amd_faults(const Binary& binary, const KernelResources& used, const Assumptions& assumed,
                    Faults& faults) {
  if (used.spills != 0) faults["spills"] = fmt::format("{} registers", used.spills);
  if (used.scratch_bytes != 0) faults["scratch"] = fmt::format("{} bytes", used.scratch_bytes);
  if (reads_host_memory(binary)) faults["dispatch packet"] = "it is read, or its queue is";

  const int in_flight = most_bytes_in_flight(disassemble_amd(binary, assumed.device.target),
                                             assumed.load_bytes, assumed.bytes_in_flight);
  if (in_flight < assumed.bytes_in_flight) {
    faults["loads"] = fmt::format("{} bytes are in flight at the first wait, not {}", in_flight,
                                  assumed.bytes_in_flight);
  }

  if (assumed.registers == 0) return;
  const DeviceInfo& device = assumed.device;
  int fitting = gpu::resident_threads(used.vector_registers, device);
  // Up to gfx9, a SIMD's waves also share 800 scalar registers.
  if (device.wave_width == 64) {
    fitting = std::min(fitting, 800 / used.scalar_registers * device.simds * device.wave_width);
  }
  const int planned = gpu::resident_threads(assumed.registers, device);
  if (fitting < planned) {
    faults["occupancy"] = fmt::format(
        "{} vector and {} scalar registers let {} threads fit, but the limit of {} promised {}",
        used.vector_registers, used.scalar_registers, fitting, assumed.registers, planned);
  }
}

}  // namespace

Assumptions assumptions_about(const Signature& signature,
                              std::optional<std::size_t> geometry_bytes) {
  const Variant& variant = signature.variant;
  const Computation& computation = signature.computation;
  Assumptions assumed{.device = typical_gpu(signature.target), .registers = variant.registers};
  if (geometry_bytes) {
    assumed.argument_bytes = sizeof(kernels::Buffers) + *geometry_bytes +
                             computation.operations.size() * sizeof(kernels::Destination);
  }
  const int loads = variant.family->fixed_loads != 0 ? variant.family->fixed_loads : variant.loads;
  if (variant.family->loads_states) {
    assumed.bytes_in_flight =
        loads * static_cast<int>(state_bytes(computation, variant.wide, variant.quick_doubles));
  } else if (!ignores_its_input(signature)) {
    // What `take` picks is staged element by element.
    assumed.load_bytes = variant.family->fixed_load_bytes != 0 && !computation.takes
                             ? variant.family->fixed_load_bytes
                             : variant.vector * widest_element_bytes(signature);
    assumed.bytes_in_flight = loads * assumed.load_bytes;
  }
  return assumed;
}

Faults faults_in(const Binary& binary, const Compiler& compiler, const Assumptions& assumed) {
  const KernelResources used = compiler.resources(binary).value();
  const bool is_amd = amd_generation(assumed.device.target) != 0;
  Faults faults;
  if (used.wave_width != assumed.device.wave_width) {
    faults["wave"] = fmt::format("{} lanes", used.wave_width);
  }
  if (used.shared_bytes != 0) {
    faults["shared memory"] = fmt::format("{} bytes of its own", used.shared_bytes);
  }
  const std::size_t own_bytes = used.argument_bytes - (is_amd ? sizeof(kernels::LaunchSizes) : 0);
  if (assumed.argument_bytes && own_bytes != *assumed.argument_bytes) {
    faults["arguments"] = fmt::format("{} bytes, not {}", own_bytes, *assumed.argument_bytes);
  }
  // NVIDIA's assembler is held to the plan's registers, and spills by choice where it expects to
  // gain from fitting more blocks.
  if (is_amd) add_amd_faults(binary, used, assumed, faults);
  return faults;
}

}  // namespace dynreduce::test
