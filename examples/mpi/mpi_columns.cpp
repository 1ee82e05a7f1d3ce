// Reduces the columns of a matrix whose rows are spread over MPI ranks, in rank order. Only states
// travel, and every rank gets the whole result, or else every rank gets an error.
//
//   mpirun -n 3 mpi_columns mean std argmax
//   mpirun -n 1 mpi_columns --backend cuda --rows 900000 norm2 : -n 1 mpi_columns --rows 70 norm2
//
// Each rank has its own --backend (cpu) and --rows (uneven, and none on rank 1). All must agree on
// --columns (4), --reproducible and the operations.
#include <mpi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <dynreduce/dynreduce.hpp>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "device_copy.hpp"

using namespace dynreduce;

namespace {

int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

/// Every rank's value, in rank order.
template <class T>
std::vector<T> from_all(const T& own) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::vector<T> all(ranks);
  MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, MPI_COMM_WORLD);
  return all;
}

/// Runs work that calls no collective. If it throws on any rank, this throws on all of them, so
/// that none is left waiting in the next one.
void together(const std::function<void()>& work) {
  std::array<char, 1024> message{};
  int first_failed = INT_MAX;
  try {
    work();
  } catch (const std::exception& error) {
    first_failed = own_rank();
    std::snprintf(message.data(), message.size(), "on rank %d, %s", first_failed, error.what());
  }
  MPI_Allreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (first_failed == INT_MAX) return;
  MPI_Bcast(message.data(), message.size(), MPI_CHAR, first_failed, MPI_COMM_WORLD);
  throw std::runtime_error(message.data());
}

struct Settings {
  Backend backend = Backend::cpu;
  /// Of this rank's rows.
  Problem problem{.lengths = {std::array{700, 0, 1300}.at(own_rank() % 3), 4}, .axes = {0}};
};

std::int64_t number_in(const std::string& word) {
  std::int64_t number = 0;
  const char* const end = word.data() + word.size();
  const auto [rest, error] = std::from_chars(word.data(), end, number);
  if (error != std::errc{} || rest != end) {
    throw std::runtime_error("'" + word + "' is not a length; give a whole number");
  }
  return number;
}

Settings settings_from(const std::vector<std::string>& words) {
  Settings settings;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool has_value = i + 1 < words.size();
    if (words[i] == "--reproducible") {
      settings.problem.reproducible = true;
    } else if (words[i] == "--backend" && has_value) {
      settings.backend = backend_named(words[++i]);
    } else if ((words[i] == "--rows" || words[i] == "--columns") && has_value) {
      settings.problem.lengths[words[i] == "--rows" ? 0 : 1] = number_in(words[i + 1]);
      ++i;
    } else {
      settings.problem.operations.push_back({.op = op_named(words[i]), .output_type = Type::f64});
    }
  }
  // It refuses lengths that are negative or too large, before other ranks add them up.
  static_cast<void>(output_lengths(settings.problem));
  return settings;
}

/// Every rank's rows follow those of the ranks before it.
Shard place_among_ranks(const Problem& problem) {
  const std::vector<std::int64_t> rows = from_all(problem.lengths[0]);
  Shard shard{.whole_lengths = {0, problem.lengths[1]}, .offsets = {0, 0}};
  for (int rank = 0; rank < std::ssize(rows); ++rank) {
    if (rank < own_rank()) shard.offsets[0] += rows[rank];
    shard.whole_lengths[0] += rows[rank];
  }
  return shard;
}

/// Stands for the application's data: numbers near 1 that depend on their place in the whole.
std::vector<float> own_rows(const Problem& problem, const Shard& shard) {
  std::vector<float> values(problem.lengths[0] * problem.lengths[1]);
  std::int64_t place = shard.offsets[0] * problem.lengths[1];
  for (float& value : values) value = 1 + static_cast<float>(place++ * 7919 % 2001 - 1000) / 8192;
  return values;
}

struct Gathered {
  std::vector<std::byte> bytes;
  std::vector<int> starts;
  std::vector<int> sizes;
};

/// Ranks that disagree may have states of different sizes. Merging them says what is wrong.
Gathered states_from_all(const std::vector<std::byte>& own) {
  const std::vector<std::size_t> sizes = from_all(own.size());
  Gathered all;
  together([&] {
    std::size_t total = 0;
    for (const std::size_t size : sizes) {
      all.starts.push_back(static_cast<int>(total));
      all.sizes.push_back(static_cast<int>(size));
      total += size;
    }
    if (total > INT_MAX) throw std::runtime_error("the states pass the 2 GB of one MPI call");
    all.bytes.resize(total);
  });
  MPI_Allgatherv(own.data(), static_cast<int>(own.size()), MPI_BYTE, all.bytes.data(),
                 all.sizes.data(), all.starts.data(), MPI_BYTE, MPI_COMM_WORLD);
  return all;
}

/// For each operation, a value for each column.
std::vector<double> merge_and_finish(const Engine& engine, const ShardPlan& plan,
                                     const Problem& problem, Gathered all) {
  DeviceCopy states(engine, std::move(all.bytes));
  std::vector<ConstBuffer> parts(all.sizes.size());
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    parts[rank] = {static_cast<std::byte*>(states.buffer().data) + all.starts[rank],
                   static_cast<std::size_t>(all.sizes[rank])};
  }
  plan.merge(parts, states.buffer());

  const std::size_t columns = problem.lengths[1];
  DeviceCopy results(engine, std::vector<double>(problem.operations.size() * columns));
  std::vector<Output> outputs(problem.operations.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].values = static_cast<double*>(results.buffer().data) + i * columns;
  }
  plan.finish(states.buffer(), outputs);
  return results.on_host();
}

void print_results(const Problem& problem, const std::vector<double>& results) {
  auto next = results.begin();
  for (const Operation& operation : problem.operations) {
    std::printf("rank %d %s:", own_rank(), std::string(name_of(operation.op)).c_str());
    for (std::int64_t column = 0; column < problem.lengths[1]; ++column)
      std::printf(" %.17g", *next++);
    std::puts("");
    std::fflush(stdout);
  }
}

void reduce_columns(const std::vector<std::string>& words) {
  Settings settings;
  together([&] { settings = settings_from(words); });
  const Problem& problem = settings.problem;
  const Shard shard = place_among_ranks(problem);

  std::optional<Engine> engine;
  std::optional<ShardPlan> plan;
  std::vector<std::byte> own_states;
  together([&] {
    engine.emplace(EngineOptions{.backend = settings.backend});
    plan = engine->prepare(problem, shard);
    DeviceCopy input(*engine, own_rows(problem, shard));
    DeviceCopy states(*engine, std::vector<std::byte>(plan->states_bytes()));
    plan->reduce(input.buffer(), states.buffer());
    own_states = states.on_host();
  });

  Gathered all = states_from_all(own_states);
  std::vector<double> results;
  together([&] { results = merge_and_finish(*engine, *plan, problem, std::move(all)); });
  print_results(problem, results);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int status = 0;
  try {
    reduce_columns({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rank %d failed: %s\n", own_rank(), error.what());
    status = 1;
  }
  MPI_Finalize();
  return status;
}
