#include "host/driver_online/online/request.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>

#include "host/driver_online/npy_reader.hpp"
#include "host/driver_online/online/problem_flags.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

constexpr i64 max_repeats = 10'000'000;
/// Keeps the size of the flat data, in bytes, within 63 bits.
constexpr i64 max_view_offset = i64{1} << 58;

std::vector<i64> column_major_strides(const std::vector<i64>& lengths) {
  std::vector<i64> strides;
  i64 stride = 1;
  for (const i64 length : lengths) {
    strides.push_back(stride);
    stride *= std::max<i64>(length, 1);
  }
  return strides;
}

void take_shape_from_file(const CommandLine& flags, const NpyHeader& header, Problem& problem) {
  if (flags.has("-D") && problem.lengths != header.lengths) {
    const Problem whole{.lengths = problem.lengths, .operations = {{Op::sum}}};
    if (header.lengths.size() == 1 && checked(whole).count == header.elements) return;
    std::string shape;
    for (const i64 length : header.lengths)
      shape += fmt::format("{}{}", shape.empty() ? "" : ",", length);
    refuse("-D {} and the file's lengths ({}) disagree; leave -D out, or add --strides for a view",
           flags.all("-D").front(), shape);
  }
  problem.lengths = header.lengths;
  if (header.fortran_order) problem.strides = column_major_strides(header.lengths);
}

void take_shape(const CommandLine& flags, const NpyReader* file, Problem& problem) {
  const auto strides = flags.find("--strides");
  if (strides && !flags.has("-D")) refuse("--strides needs -D, the lengths of the view");
  if (!strides && flags.has("--offset")) refuse("--offset needs -D and --strides");
  if (file == nullptr && !flags.has("-D")) {
    refuse("no input was given; give its lengths with -D or a file with --input (see --help)");
  }
  problem.lengths = flags.get("-D", "").integers();
  if (strides) {
    problem.strides = strides->integers();
    if (problem.strides.size() != problem.lengths.size()) {
      strides->refuse_as_not(
          fmt::format("a list of {} strides, one for each length of -D", problem.lengths.size()));
    }
  } else if (file != nullptr) {
    take_shape_from_file(flags, file->header(), problem);
  }
}

/// Generated data ends where the view does.
void place_view(const CommandLine& flags, const NpyReader* file, const Footprint& view, Job& job) {
  job.offset = flags.get("--offset", "0").integer(0, max_view_offset);
  const i64 end = view.empty ? job.offset : job.offset + view.highest + 1;
  job.storage = file != nullptr ? file->header().elements : end;
  if (job.offset + view.lowest < 0) {
    refuse(
        "the view reaches element {}, before the start of the data; --offset must be at least {}",
        job.offset + view.lowest, -view.lowest);
  }
  if (end > job.storage) {
    refuse("the view reaches element {}, past the end of the data, which has {} elements", end - 1,
           job.storage);
  }
}

void take_scales(const CommandLine& flags, Job& job) {
  const FlagValue given = flags.get("-S", "1,0");
  const std::vector<FlagValue> scales = given.items();
  if (scales.size() != 2) given.refuse_as_not("two scales, alpha,beta");
  job.alpha = scales[0].real();
  job.beta = scales[1].real();
}

auto source_of_file(const std::shared_ptr<NpyReader>& file, Type type) {
  return converted_source([file](std::span<std::byte> next) { file->read(next); },
                          file->header().type, type);
}

void take_data(const CommandLine& flags, const std::shared_ptr<NpyReader>& file, Job& job) {
  const i64 method = flags.get("init_method", "1").integer();
  const Distribution values = method == 0   ? integers_between(1, 1)
                              : method == 1 ? integers_between(-5, 4)
                                            : integers_between(1, 4);
  job.earlier_values = [values](Type type) { return random_source(type, values, 2); };
  if (file) {
    job.input = source_of_file(file, job.problem.type);
  } else {
    job.input = random_source(job.problem.type, values, 1);
  }
}

void take_operand(const CommandLine& flags, const char* flag, Role role, NamedType named,
                  Job& job) {
  const auto path = flags.find(flag);
  if (!path) return;
  const auto file = std::make_shared<NpyReader>(path->text, named);
  const NpyHeader& header = file->header();
  const Type type = named.type.value_or(header.type);
  Operand& operand = job.problem.operands.emplace_back(Operand{role, type, header.lengths});
  if (header.fortran_order) operand.strides = column_major_strides(header.lengths);
  job.operands.push_back(source_of_file(file, type));
}

/// In the order in which Python lists them, so that both use the same kernels.
void take_operands(const CommandLine& flags, Job& job) {
  NamedType of_weights{.flag = "--weights-dtype"};
  if (const auto name = flags.find("--weights-dtype")) {
    if (!flags.has("--weights")) refuse("--weights-dtype needs --weights");
    of_weights.type = type_named(name->text);
  }
  take_operand(flags, "--weights", Role::weights, of_weights, job);
  take_operand(flags, "--where", Role::where, {}, job);
}

Job job_from(const CommandLine& flags) {
  std::shared_ptr<NpyReader> file;
  if (const auto input = flags.find("--input")) {
    file = std::make_shared<NpyReader>(input->text, NamedType{input_type_from(flags), "--dtype"});
  }
  Job job;
  job.problem = problem_from(flags, file ? file->header().type : Type::f32);
  take_shape(flags, file.get(), job.problem);
  take_operands(flags, job);
  place_view(flags, file.get(), checked(job.problem).input, job);
  take_scales(flags, job);
  take_data(flags, file, job);
  return job;
}

void take_output_files(const CommandLine& flags, Request& request) {
  const std::vector<Operation>& operations = request.job.problem.operations;
  request.value_files = flags.all("--output");
  request.index_files = flags.all("--output-indices");
  if (!request.value_files.empty() && request.value_files.size() != operations.size()) {
    refuse("the number of --output files is {} and that of operations {}; give one for each",
           request.value_files.size(), operations.size());
  }
  const auto indexed = std::ranges::count_if(operations, &Operation::indices);
  if (!request.index_files.empty() && std::ssize(request.index_files) != indexed) {
    refuse(
        "the number of --output-indices files is {} and that of operations with indices {}; give "
        "one for each min, max and absmax (argmin and argmax write to --output)",
        request.index_files.size(), indexed);
  }
}

void take_target(const CommandLine& flags, Request& request) {
  if (const auto name = flags.find("--backend")) request.engine.backend = backend_named(name->text);
  request.engine.device =
      static_cast<int>(flags.get("--device", "0").integer(0, std::numeric_limits<int>::max()));
  request.explain = flags.has("--explain");
  if (const auto folder = flags.find("--emit")) {
    if (folder->text.empty()) folder->refuse_as_not("the name of a directory");
    request.emit_folder = folder->text;
  }
  if (const auto arch = flags.find("--arch")) {
    if (!request.explain && !request.emit_folder) {
      refuse("--arch {} needs --explain or --emit; a run uses the device's own target", arch->text);
    }
    request.arch = arch->text;
  }
}

}  // namespace

Request request_from(const CommandLine& flags) {
  Request request;
  request.job = job_from(flags);
  request.repeats =
      std::max(1, static_cast<int>(flags.get("nrepeat", "1").integer(0, max_repeats)));
  for (const char* flag : {"--input", "--where", "--weights"}) {
    if (const auto file = flags.find(flag)) request.input_files.emplace_back(file->text);
  }
  take_output_files(flags, request);
  take_target(flags, request);
  request.verify = flags.get("-v", "0").choice();
  request.dump = flags.get("-o", "0").choice();
  request.log = flags.get("-l", "0").choice() && request.verify;
  request.json = flags.has("--json");
  request.job.verifies = request.verify || request.dump;
  request.job.keeps_expected = request.dump || request.log;
  return request;
}

}  // namespace dynreduce::driver
