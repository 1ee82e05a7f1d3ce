#include "host/driver_online/workload.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "host/driver_online/host_memory.hpp"
#include "host/reference/elements.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

constexpr std::size_t upload_piece_bytes = 16 << 20;

/// Room for the kernel compiler, the workspace and the pieces in transit.
constexpr double reserved_host_bytes = 64 << 20;

/// A first run that takes longer than this gains nothing from a warm-up, and counts as a repeat.
constexpr double warm_up_limit_us = 200'000;

double bytes_in(i64 elements, Type type) {
  return static_cast<double>(elements) * static_cast<double>(size_of(type));
}

double output_bytes(const Reduction& reduction) {
  double bytes = 0;
  for (const OperationSpec& spec : reduction.computation.operations) {
    bytes += bytes_in(reduction.outputs, spec.output);
    if (spec.indices) bytes += bytes_in(reduction.outputs, spec.index_type);
  }
  return bytes;
}

double operand_bytes(const Reduction& reduction, std::size_t operand) {
  return bytes_in(reduction.operands[operand].extent(),
                  reduction.computation.operands[operand].type);
}

double operand_bytes(const Reduction& reduction) {
  double bytes = 0;
  for (std::size_t i = 0; i < reduction.operands.size(); ++i) bytes += operand_bytes(reduction, i);
  return bytes;
}

void check_host_memory(const Job& job, const Reduction& reduction, bool input_on_host) {
  const int output_copies =
      1 + (job.keeps_expected ? 1 : 0) + (job.verifies && job.beta != 0 ? 1 : 0);
  const double needed =
      (input_on_host ? bytes_in(job.storage, job.problem.type) + operand_bytes(reduction) : 0) +
      output_copies * output_bytes(reduction) + reserved_host_bytes;
  const auto available = static_cast<double>(available_host_bytes());
  if (needed > available) {
    fail(Error::Kind::out_of_memory,
         "the problem does not fit in memory: it needs {:.2f} GB on the host, and {:.2f} GB are "
         "available",
         needed / 1e9, available / 1e9);
  }
}

void fill_from(const Source& source, DeviceBuffer& buffer) {
  if (buffer.on_host()) {
    buffer.write(source);
    return;
  }
  std::vector<std::byte> piece;
  for (std::size_t done = 0; done < buffer.size(); done += piece.size()) {
    piece.resize(std::min(buffer.size() - done, upload_piece_bytes));
    source(piece);
    buffer.upload(piece, done);
  }
}

void* make_room_for_expected(Workload::Tensor& tensor) {
  tensor.expected_storage.resize(tensor.buffer.size());
  tensor.expected.bytes = tensor.expected_storage;
  return tensor.expected_storage.data();
}

/// Where nothing differs, the first output stands for the largest difference.
void place_zero_difference(const Elements& values, reference::Verdict& verdict) {
  if (verdict.largest_difference != 0 || values.bytes.empty()) return;
  verdict.actual_at_largest = reference::load_real(values.type, values.bytes.data());
  verdict.expected_at_largest = verdict.actual_at_largest;
}

double host_us(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  const auto elapsed = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::micro>(elapsed).count();
}

}  // namespace

Workload::Tensor::Tensor(Device& device, Type type, i64 elements)
    : buffer(device, static_cast<std::size_t>(elements) * size_of(type)),
      actual{type, {}},
      expected{type, {}} {}

Workload::Workload(Engine engine, Job job)
    : engine_(std::move(engine)),
      job_(std::move(job)),
      reduction_(checked(job_.problem)),
      input_(allocate_input()),
      results_(allocate_results()),
      plan_(engine_.prepare(job_.problem)),
      workspace_(device_of(engine_), plan_.workspace_bytes()),
      stream_(device_of(engine_)) {
  fill_from(job_.input, input_);
  for (const Source& source : job_.operands) {
    const auto bytes = static_cast<std::size_t>(operand_bytes(reduction_, operands_.size()));
    fill_from(source, operands_.emplace_back(device_of(engine_), bytes));
  }
  if (job_.verifies) host_input_ = input_.read(input_storage_);
}

DeviceBuffer Workload::allocate_input() const {
  check_host_memory(job_, reduction_, engine_.backend() == Backend::cpu || job_.verifies);
  return {device_of(engine_), static_cast<std::size_t>(job_.storage) * size_of(job_.problem.type)};
}

std::vector<Workload::Result> Workload::allocate_results() const {
  Device& device = device_of(engine_);
  std::vector<Result> results;
  results.reserve(reduction_.computation.operations.size());
  for (const OperationSpec& spec : reduction_.computation.operations) {
    results.push_back({{device, spec.output, reduction_.outputs},
                       {device, spec.index_type, spec.indices ? reduction_.outputs : 0}});
  }
  return results;
}

std::ptrdiff_t Workload::offset_bytes() const {
  return job_.offset * static_cast<i64>(size_of(job_.problem.type));
}

double Workload::bytes_moved() const {
  const i64 read = std::min(reduction_.outputs * reduction_.count, reduction_.input.extent());
  return bytes_in(read, job_.problem.type) + operand_bytes(reduction_) + output_bytes(reduction_) +
         2 * static_cast<double>(workspace_.size());
}

void Workload::reset_outputs() {
  // These bytes are NaN or -1, so an output that is not written or is wrongly read stands out.
  constexpr std::byte unwritten{0xff};
  for (Result& result : results_) {
    if (job_.beta != 0) {
      fill_from(job_.earlier_values(result.values.actual.type), result.values.buffer);
    } else if (job_.verifies) {
      result.values.buffer.fill(unwritten);
    }
    if (job_.verifies) result.indices.buffer.fill(unwritten);
  }
}

Timings Workload::run(int repeats) {
  std::vector<Output> outputs;
  outputs.reserve(results_.size());
  for (const Result& result : results_) {
    outputs.push_back(
        {result.values.buffer.buffer(), result.indices.buffer.buffer(), job_.alpha, job_.beta});
  }
  const ConstBuffer input(input_.data() + offset_bytes(), input_.size());
  std::vector<ConstBuffer> operands;
  operands.reserve(operands_.size());
  for (const DeviceBuffer& operand : operands_) operands.emplace_back(operand.buffer());
  const auto reduce = [&] {
    plan_.run(input, outputs, workspace_.buffer(), stream_.get(), operands);
  };
  Timings timings;
  const auto timed_run = [&] {
    timings.wall_us.push_back(
        host_us([&] { timings.reduce_us.push_back(stream_.time_us(reduce)); }));
  };

  reset_outputs();
  timed_run();
  if (timings.reduce_us.front() <= warm_up_limit_us) timings = {};
  while (std::ssize(timings.reduce_us) < repeats) {
    if (job_.beta != 0 && std::ssize(timings.reduce_us) == repeats - 1) reset_outputs();
    timed_run();
  }
  for (int i = 0; i < repeats; ++i) {
    timings.prepare_us.push_back(
        host_us([&] { static_cast<void>(engine_.prepare(job_.problem)); }));
  }

  for (Result& result : results_) {
    for (Tensor* tensor : {&result.values, &result.indices}) {
      tensor->actual.bytes = tensor->buffer.read(tensor->actual_storage);
    }
  }
  return timings;
}

std::vector<reference::Verdict> Workload::verify() {
  std::vector<reference::Outcome> outcomes;
  std::vector<std::vector<std::byte>> earlier;
  for (Result& result : results_) {
    reference::Outcome& outcome = outcomes.emplace_back();
    outcome.values = result.values.actual.bytes.data();
    outcome.indices = result.indices.actual.bytes.data();
    outcome.alpha = job_.alpha;
    outcome.beta = job_.beta;
    if (job_.beta != 0) {
      job_.earlier_values(result.values.actual.type)(
          earlier.emplace_back(result.values.buffer.size()));
      outcome.earlier_values = earlier.back().data();
    }
    if (job_.keeps_expected) {
      outcome.expected_values = make_room_for_expected(result.values);
      outcome.expected_indices = make_room_for_expected(result.indices);
    }
  }
  std::vector<std::vector<std::byte>> downloads(operands_.size());
  std::vector<const void*> operands(operands_.size());
  for (std::size_t i = 0; i < operands.size(); ++i)
    operands[i] = operands_[i].read(downloads[i]).data();
  auto verdicts =
      reference::verify(job_.problem, host_input_.data() + offset_bytes(), outcomes, operands);
  for (std::size_t i = 0; i < verdicts.size(); ++i) {
    place_zero_difference(results_[i].values.actual, verdicts[i]);
  }
  return verdicts;
}

}  // namespace dynreduce::driver
