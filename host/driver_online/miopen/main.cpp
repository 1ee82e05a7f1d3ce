// MIOpenDriver: the reduction sub-commands of AMD's program of that name.
#include <fmt/core.h>

#include <array>
#include <stdexcept>

#include "host/driver_online/miopen/commands.hpp"
#include "host/driver_online/miopen/lines.hpp"
#include "host/driver_online/output_files.hpp"
#include "host/driver_online/program.hpp"

namespace dynreduce::driver::miopen {
namespace {

std::vector<std::string> dump_names(const Order& order) {
  if (!order.dump) return {};
  std::vector<std::string> names{"dump_in.bin", "dump_out.bin", "dump_outhost.bin"};
  if (order.job.problem.operations.front().indices) {
    names.insert(names.end(), {"dump_out_indices.bin", "dump_outhost_indices.bin"});
  }
  return names;
}

void write_dumps(const std::vector<std::string>& names, const Workload& workload) {
  const Workload::Result& result = workload.results().front();
  const std::array contents{workload.input(), result.values.actual, result.values.expected,
                            result.indices.actual, result.indices.expected};
  OutputFiles files;
  for (std::size_t i = 0; i < names.size(); ++i) {
    files.open(names[i]);
    files.write(contents[i].bytes);
  }
  files.close();
  files.commit();
}

void carry_out(const Order& order) {
  const std::vector<std::string> dumps = dump_names(order);
  check_output_paths(dumps, {order.input_file});
  Workload workload(Engine(order.engine), order.job);
  print_times(order, workload.run(order.iterations));
  if (!order.job.verifies) return;
  const reference::Verdict verdict = workload.verify().front();
  if (order.dump) write_dumps(dumps, workload);
  if (order.verify && !print_verification(order, workload.results().front(), verdict)) {
    throw std::runtime_error("wrong result: " + (verdict.passed()
                                                     ? "it is outside MIOpen's tolerance"
                                                     : failure_text(verdict)));
  }
}

void run_miopen_driver(std::span<const char* const> words) {
  fmt::print("MIOpenDriver");
  for (std::size_t i = 1; i < words.size(); ++i) fmt::print(" {}", words[i]);
  fmt::print("\n");
  if (const auto order = order_from(words)) carry_out(*order);
}

}  // namespace
}  // namespace dynreduce::driver::miopen

int main(int argc, char** argv) {
  return dynreduce::driver::exit_status_of("MIOpenDriver", [&] {
    dynreduce::driver::miopen::run_miopen_driver({argv, static_cast<std::size_t>(argc)});
  });
}
