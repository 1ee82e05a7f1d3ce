#include "host/driver_online/online/result_files.hpp"

#include "host/driver_online/npy_header.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

constexpr Type dumped_index_type = Type::i32;

enum class Dumped { input, values, expected_values, indices, expected_indices };

struct DumpFile {
  std::string name;
  Dumped content;
  std::size_t operation;
};

std::vector<DumpFile> dump_files(const Computation& computation) {
  std::vector<DumpFile> files{{"dump_in.bin", Dumped::input, 0}};
  for (std::size_t i = 0; i < computation.operations.size(); ++i) {
    const std::string number = i == 0 ? "" : std::to_string(i);
    files.push_back({"dump_out" + number + ".bin", Dumped::values, i});
    files.push_back({"dump_out" + number + "_host.bin", Dumped::expected_values, i});
    if (!computation.operations[i].indices) continue;
    files.push_back({"dump_indices" + number + ".bin", Dumped::indices, i});
    files.push_back({"dump_indices" + number + "_host.bin", Dumped::expected_indices, i});
  }
  return files;
}

void write_elements(const Elements& elements, Type type, OutputFiles& files) {
  convert_in_pieces(elements.bytes, elements.type, type,
                    [&](std::span<const std::byte> piece) { files.write(piece); });
}

void write_dump(const DumpFile& dump, const Workload& workload, OutputFiles& files) {
  const Workload::Result& result = workload.results()[dump.operation];
  files.open(dump.name);
  switch (dump.content) {
    case Dumped::input:
      files.write(workload.input().bytes);
      break;
    case Dumped::values:
      files.write(result.values.actual.bytes);
      break;
    case Dumped::expected_values:
      files.write(result.values.expected.bytes);
      break;
    case Dumped::indices:
      write_elements(result.indices.actual, dumped_index_type, files);
      break;
    case Dumped::expected_indices:
      write_elements(result.indices.expected, dumped_index_type, files);
      break;
  }
}

void write_npy(const std::string& path, const Elements& elements, std::span<const i64> lengths,
               OutputFiles& files) {
  const Type type = elements.type == Type::bf16 ? Type::f32 : elements.type;
  const std::string header = npy_header_for(type, lengths);
  files.open(path);
  files.write(std::as_bytes(std::span(header)));
  write_elements(elements, type, files);
  files.close();
}

}  // namespace

void check_result_files(const Request& request) {
  std::vector<std::string> paths = request.value_files;
  paths.insert(paths.end(), request.index_files.begin(), request.index_files.end());
  if (request.dump) {
    const Reduction reduction = checked(request.job.problem);
    for (const DumpFile& dump : dump_files(reduction.computation)) {
      if (dump.content == Dumped::indices &&
          log2_up(reduction.count) > exact_bits(dumped_index_type)) {
        refuse("-o 1 writes 32-bit indices, too few for {} reduced elements; use --output-indices",
               reduction.count);
      }
      paths.push_back(dump.name);
    }
  }
  check_output_paths(paths, request.input_files);
}

void write_npy_results(const Request& request, const Workload& workload, OutputFiles& files) {
  const Problem& problem = request.job.problem;
  const std::vector<i64> lengths = output_lengths(problem);
  auto index_file = request.index_files.begin();
  for (std::size_t i = 0; i < problem.operations.size(); ++i) {
    const Workload::Result& result = workload.results()[i];
    if (!request.value_files.empty()) {
      write_npy(request.value_files[i], result.values.actual, lengths, files);
    }
    if (problem.operations[i].indices && !request.index_files.empty()) {
      write_npy(*index_file++, result.indices.actual, lengths, files);
    }
  }
}

std::vector<std::string> write_dumps(const Workload& workload, OutputFiles& files) {
  std::vector<std::string> names;
  for (const DumpFile& dump : dump_files(workload.reduction().computation)) {
    write_dump(dump, workload, files);
    names.push_back(dump.name);
  }
  files.close();
  return names;
}

}  // namespace dynreduce::driver
