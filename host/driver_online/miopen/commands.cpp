#include "host/driver_online/miopen/commands.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include "host/driver_online/command_line.hpp"
#include "host/driver_online/file.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver::miopen {
namespace {

struct SubCommand {
  std::string_view name;
  Command command;
  Type type;
};

constexpr std::array sub_commands{
    SubCommand{"reduce", Command::reduce, Type::f32},
    SubCommand{"reducefp16", Command::reduce, Type::f16},
    SubCommand{"reducefp64", Command::reduce, Type::f64},
    SubCommand{"reduceextreme", Command::extreme, Type::f32},
    SubCommand{"reduceextremefp16", Command::extreme, Type::f16},
    SubCommand{"reduceextremebfp16", Command::extreme, Type::bf16},
    SubCommand{"reducecalculation", Command::calculation, Type::f32},
    SubCommand{"reducecalculationfp16", Command::calculation, Type::f16},
    SubCommand{"reducecalculationbfp16", Command::calculation, Type::bf16}};

const std::array common_flags{
    FlagSpec{"-F,--forw", "0|1", "Both run the forward pass, the only one there is"},
    FlagSpec{"-V,--verify", "0|1", "Check the result (default 1)"},
    FlagSpec{"-t,--time", "0|1", "Print the kernels' time (default 0)"},
    FlagSpec{"-w,--wall", "0|1", "With -t 1, also print the host's time (default 0)"},
    FlagSpec{"-i,--iter", "N", "Iterations (default 1 for reduce, else 10)"},
    FlagSpec{"--backend", "NAME", "hip, cuda or cpu (default: the first with a device)"},
    FlagSpec{"--device", "N", "Which device of the back end (default 0)"}};

std::vector<FlagSpec> own_flags(Command command) {
  if (command == Command::extreme) {
    return {{"-X,--input", "NxN...", "Lengths (default 21x500x375)"},
            {"-R,--DimToReduce", "AXIS", "From 0 (default 0)"},
            {"-O,--ReduceExtremeOp", "CODE", "1 argmin (default), 2 argmax, 3 min, 4 max"}};
  }
  if (command == Command::calculation) {
    return {{"-X,--input", "NxN...", "Lengths (default 256x4x8732)"},
            {"-R,--DimToReduce", "AXIS", "From 0 (default 1)"},
            {"-O,--ReduceCalculationOp", "CODE", "1 product, 2 sum (default)"},
            {"-N,--NanPropagation", "0|1", "1 leaves NaNs out, as in MIOpen (default 0)"}};
  }
  return {{"-D,--DimLengths", "N,...", "Lengths (default 100,60,16,240)"},
          {"-R,--DimsToReduce", "AXIS,...", "From 0 (default 0,2)"},
          {"-O,--ReduceOp", "CODE",
           "0 sum (default), 1 prod, 2 min, 3 max, 4 absmax, 5 mean, 6 norm1, 7 norm2"},
          {"-C,--CompType", "CODE", "0 half and 1 float (default) accumulate in float; 6 double"},
          {"-N,--NanPropagation", "0|1", "0 (default) makes min, max and absmax pass over NaNs"},
          {"-I,--IndicesUsed", "0|1", "Indices of min, max and absmax; no scales then (default 0)"},
          {"-A,--alpha", "X", "Scale of the result (default 1)"},
          {"-B,--beta", "X", "Scale of the earlier output, which is 0.2 (default 0)"},
          {"-o,--dump_output", "0|1", "Write the input and the results to dump_*.bin (default 0)"},
          {"-d,--in_data", "FILE", "The input's raw elements (default: random, from 0 to 1)"}};
}

std::string sub_command_names() {
  std::string names;
  for (const SubCommand& sub : sub_commands)
    names.append(names.empty() ? "" : ", ").append(sub.name);
  return names;
}

void take_lengths(FlagValue given, char separator, Job& job) {
  std::ranges::replace(given.text, separator, ',');
  for (const FlagValue& length : given.items()) {
    job.problem.lengths.push_back(length.integer(1, max_elements));
  }
  if (job.problem.lengths.empty()) given.refuse_as_not("a list of lengths");
}

int axis_from(const FlagValue& given, const Problem& problem) {
  return static_cast<int>(given.integer(0, std::ssize(problem.lengths) - 1));
}

void take_reduce_flags(const CommandLine& flags, Order& order) {
  Job& job = order.job;
  take_lengths(flags.get("-D", "100,60,16,240"), ',', job);
  const FlagValue given_axes = flags.get("-R", "0,2");
  std::vector<int> axes;
  for (const FlagValue& axis : given_axes.items()) axes.push_back(axis_from(axis, job.problem));
  if (axes.empty()) given_axes.refuse_as_not("a list of axes");
  // MIOpen sees only the output's lengths, so the order given does not change the indices.
  std::ranges::sort(axes);
  job.problem.axes = axes;

  const auto op = static_cast<Op>(flags.get("-O", "0").integer(0, 7));
  const bool extreme = op == Op::min || op == Op::max || op == Op::absmax;
  const FlagValue compute = flags.get("-C", "1");
  const i64 code = compute.integer();
  if (code != 0 && code != 1 && code != 6)
    compute.refuse_as_not("0 (half), 1 (float) or 6 (double)");
  const bool indices = flags.get("-I", "0").choice() && extreme;
  job.problem.operations = {{.op = op,
                             .accumulator = code == 6 ? Type::f64 : Type::f32,
                             .indices = indices,
                             .index_type = Type::i32}};
  if (!flags.get("-N", "0").choice() && extreme) job.problem.nan = Nan::omit;
  job.problem.static_geometry = true;

  const double alpha = flags.get("-A", "1").real();
  const double beta = flags.get("-B", "0").real();
  job.alpha = indices ? 1 : alpha;
  job.beta = indices ? 0 : beta;
  job.earlier_values = [](Type type) { return random_source(type, [](double) { return 0.2; }, 0); };
  order.dump = flags.get("-o", "0").choice();
  order.input_file = flags.get("-d", "").text;
}

void take_extreme_flags(const CommandLine& flags, Job& job) {
  constexpr std::array ops{Op::argmin, Op::argmax, Op::min, Op::max};
  take_lengths(flags.get("-X", "21x500x375"), 'x', job);
  job.problem.axes = {axis_from(flags.get("-R", "0"), job.problem)};
  const i64 code = flags.get("-O", "1").integer(1, 4);
  job.problem.operations = {{.op = ops[code - 1], .indices = code > 2, .index_type = Type::i32}};
  job.problem.nan = Nan::omit;
}

void take_calculation_flags(const CommandLine& flags, Job& job) {
  take_lengths(flags.get("-X", "256x4x8732"), 'x', job);
  job.problem.axes = {axis_from(flags.get("-R", "1"), job.problem)};
  job.problem.operations = {{flags.get("-O", "2").choice("1", "2") ? Op::sum : Op::prod}};
  if (flags.get("-N", "0").choice()) job.problem.nan = Nan::omit;
}

Source raw_file_source(const std::string& path, i64 bytes) {
  const std::shared_ptr<std::FILE> file = File(std::fopen(path.c_str(), "rb"));
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0) {
    refuse("-d: cannot read '{}': {}", path, errno_text());
  }
  if (S_ISREG(status.st_mode) && status.st_size < bytes) {
    refuse("-d: '{}' has {} bytes; the input needs {}", path, status.st_size, bytes);
  }
  return [file, path, bytes](std::span<std::byte> next) {
    if (std::fread(next.data(), 1, next.size(), file.get()) != next.size()) {
      refuse("-d: cannot read the input's {} bytes from '{}'", bytes, path);
    }
  };
}

void choose_input(Order& order) {
  Job& job = order.job;
  const Type type = job.problem.type;
  job.storage = checked(job.problem).input.extent();
  if (!order.input_file.empty()) {
    job.input = raw_file_source(order.input_file, job.storage * static_cast<i64>(size_of(type)));
    return;
  }
  const double lowest = order.command == Command::extreme ? -1 : 0;
  job.input = random_source(type, [=](double share) { return lowest + share * (1 - lowest); }, 1);
}

void take_common_flags(const CommandLine& flags, Order& order) {
  static_cast<void>(flags.get("-F", "1").choice());
  const char* iterations = order.command == Command::reduce ? "1" : "10";
  order.iterations = static_cast<int>(flags.get("-i", iterations).integer(1, 1'000'000));
  order.verify = flags.get("-V", "1").choice();
  order.kernel_time = flags.get("-t", "0").choice();
  order.wall_time = flags.get("-w", "0").choice() && order.kernel_time;
  order.job.verifies = order.job.keeps_expected = order.verify || order.dump;
  if (const auto name = flags.find("--backend")) order.engine.backend = backend_named(name->text);
  order.engine.device =
      static_cast<int>(flags.get("--device", "0").integer(0, std::numeric_limits<int>::max()));
}

}  // namespace

std::optional<Order> order_from(std::span<const char* const> words) {
  const std::string_view name = words.size() > 1 ? words[1] : "";
  if (name == "-h" || name == "--help") {
    fmt::print(
        "Usage: MIOpenDriver SUB-COMMAND [FLAG VALUE]...\nSub-commands, each with --help: {}\n",
        sub_command_names());
    return std::nullopt;
  }
  const auto* const sub = std::ranges::find(sub_commands, name, &SubCommand::name);
  if (sub == sub_commands.end()) {
    refuse("'{}' is not a sub-command; choose from {}", name, sub_command_names());
  }
  std::vector<FlagSpec> specs = own_flags(sub->command);
  specs.insert(specs.end(), common_flags.begin(), common_flags.end());
  const CommandLine flags("MIOpenDriver's reductions, on dynreduce.", specs, words.subspan(1));
  if (!flags.help().empty()) {
    fmt::print("{}", flags.help());
    return std::nullopt;
  }
  Order order{.command = sub->command};
  order.job.problem.type = sub->type;
  if (sub->command == Command::reduce) take_reduce_flags(flags, order);
  if (sub->command == Command::extreme) take_extreme_flags(flags, order.job);
  if (sub->command == Command::calculation) take_calculation_flags(flags, order.job);
  take_common_flags(flags, order);
  choose_input(order);
  return order;
}

}  // namespace dynreduce::driver::miopen
