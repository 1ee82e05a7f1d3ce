#include "host/bench/modes/host_costs.hpp"

#include <algorithm>
#include <map>

#include "host/bench/timing/kernel_set.hpp"
#include "host/bench/timing/stopwatch.hpp"
#include "tooling/device_resources.hpp"
#include "tooling/kernels.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::bench {
namespace {

template <class Work>
double host_us(int repeats, const Work& work) {
  const Stopwatch stopwatch;
  for (int i = 0; i < repeats; ++i) work();
  return stopwatch.seconds() * 1e6 / repeats;
}

void print_launch_cost(const Engine& engine) {
  const Problem problem{.lengths = {8, 64}, .axes = {1}, .operations = {{Op::sum}}};
  const Plan plan = engine.prepare(problem);
  Device& device = device_of(engine);
  const DeviceStream stream(device);
  DeviceBuffer input(device, checked(problem).input.extent() * sizeof(float));
  input.fill(std::byte{0});
  const DeviceBuffer values(device, output_sizes(problem).front());
  const DeviceBuffer workspace(device, plan.workspace_bytes());
  const Output output{.values = values.buffer()};

  const std::vector<Launch>& launches = schedule_of(plan).launches;
  const auto launch_bare =
      bare_launches(plan, input.data(), {&output, 1}, workspace.data(), stream.get());
  const auto run = [&] { plan.run(input.data(), output, workspace.buffer(), stream.get()); };

  // Batches are short enough never to fill the device's queue, and alternate to share any drift.
  const auto batch_us = [&](const auto& work) {
    const double time = host_us(100, work) / static_cast<double>(launches.size());
    stream.synchronize();
    return time;
  };
  std::vector<double> bare_us;
  std::vector<double> run_us;
  for (int round = 0; round < 101; ++round) {
    bare_us.push_back(batch_us(launch_bare));
    run_us.push_back(batch_us(run));
  }
  fmt::print("launch: a prepared run {:.3f} us, a bare launch {:.3f} us, difference {:.3f} us\n",
             median(run_us), median(bare_us), median(run_us) - median(bare_us));
}

template <class Prepare>
void print_cost_of_each(const std::vector<Case>& cases, const Prepare& prepare) {
  // Going through all cases in each round keeps a shape from being planned twice in a row.
  std::vector<std::vector<double>> rounds_us(cases.size());
  for (int round = 0; round < 9; ++round) {
    for (std::size_t i = 0; i < cases.size(); ++i) {
      rounds_us[i].push_back(host_us(1, [&] { return prepare(cases[i].problem); }));
    }
  }
  std::vector<double> times_us(cases.size());
  std::ranges::transform(rounds_us, times_us.begin(), median);
  const auto worst = std::ranges::max_element(times_us);
  fmt::print("planning: {} cases, median {:.1f} us, worst {:.1f} us ({})\n", cases.size(),
             median(times_us), *worst, cases[worst - times_us.begin()].name);
}

void print_loading_cost(const Engine& engine, const std::vector<Signature>& signatures) {
  const std::unique_ptr<KernelStore> fresh = fresh_store(engine);
  std::vector<double> times_ms;
  for (const Signature& signature : signatures) {
    times_ms.push_back(host_us(1, [&] { fresh->kernel(signature); }) / 1000);
    if (fresh->statistics().compiled > 0) {
      fmt::print("loading: not measured, since no database holds {}\n", text_of(signature));
      return;
    }
  }
  fmt::print("loading: {} kernels, median {:.2f} ms, worst {:.2f} ms, the first {:.2f} ms\n",
             times_ms.size(), median(times_ms), std::ranges::max(times_ms), times_ms.front());
}

/// For each family, the variant that holds the most elements, and so has the most code.
std::map<std::string_view, Signature> largest_kernels(const Computation& computation,
                                                      const DeviceInfo& device) {
  const auto size = [](const Variant& variant) {
    return std::pair(variant.loads * variant.vector, variant.irregular);
  };
  std::map<std::string_view, Signature> largest;
  for (const Signature& signature : kernels_of(computation, device)) {
    Signature& held = largest.try_emplace(signature.variant.family->name, signature).first->second;
    if (size(signature.variant) > size(held.variant)) held = signature;
  }
  return largest;
}

}  // namespace

void print_host_costs(const Engine& engine, const std::vector<Case>& cases) {
  KernelSet needed;
  for (const Case& listed : cases)
    needed.add(best_schedule(checked(listed.problem), device_of(engine).info()));
  needed.load_ahead(engine);
  print_launch_cost(engine);
  print_cost_of_each(cases, [&](const Problem& problem) { return engine.prepare(problem); });
  print_loading_cost(engine, needed.signatures());
}

void print_planning_cost(const DeviceInfo& device, const std::vector<Case>& cases) {
  print_cost_of_each(
      cases, [&](const Problem& problem) { return best_schedule(checked(problem), device); });
}

void print_compile_times(const DeviceInfo& device, const std::vector<Operation>& operations,
                         Type type) {
  const std::unique_ptr<Compiler> compiler = make_compiler(device.backend, device.target);
  const auto compile_ms = [&](const Signature& signature) {
    return host_us(1, [&] { return compiler->compile(KernelSource(signature).text()); }) / 1000;
  };
  // The first compile also starts the compiler. Another type keeps any cache of its own cold.
  const Problem starter{.type = type == Type::u32 ? Type::i32 : Type::u32, .operations = {{}}};
  compile_ms(kernels_of(computation_of(starter), device).front());

  fmt::print("Milliseconds to compile a kernel of {} for {}:\n", name_of(type), device.target);
  for (const Operation& operation : operations) {
    const Computation computation = computation_of({.type = type, .operations = {operation}});
    fmt::print("{:<14}", name_of(operation.op));
    const auto kernels = largest_kernels(computation, device);
    // Rounds keep a burst of other work on the machine from hitting all of one kernel's times.
    std::map<std::string_view, std::vector<double>> times_ms;
    for (int round = 0; round < 3; ++round) {
      for (const auto& [family, signature] : kernels)
        times_ms[family].push_back(compile_ms(signature));
    }
    double worst_ms = 0;
    for (const auto& [family, times] : times_ms) {
      const double time_ms = median(times);
      worst_ms = std::max(worst_ms, time_ms);
      fmt::print("{} {:4.0f}  ", family, time_ms);
    }
    fmt::print("worst {:4.0f}\n", worst_ms);
    std::fflush(stdout);
  }
}

}  // namespace dynreduce::bench
