// The sieve has keys of its own for each kind of operation and type, and it stops early.
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "core/type_table.hpp"
#include "cpu/cpu_test.hpp"
#include "plan/cpu/spans.hpp"
#include "support/full_run.hpp"
#include "support/placed_trial.hpp"
#include "support/problems.hpp"
#include "tooling/candidates.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {
namespace {

/// By default, one or two for each kind of key and each way to use it.
std::vector<Problem> sieved_computations() {
  const auto located = [](Op op) { return Operation{.op = op, .indices = true}; };
  if (!is_full_run()) {
    return {{.type = Type::boolean, .operations = {{Op::argmin}}},
            {.type = Type::boolean, .operations = {{Op::any}}},
            {.type = Type::f32, .operations = {{Op::all}}},
            {.type = Type::u8, .operations = {{Op::count_nonzero}}},
            {.type = Type::i8, .operations = {{Op::absmax}}},
            {.type = Type::i64, .operations = {located(Op::min)}},
            {.type = Type::f16, .operations = {{Op::min}}},
            {.type = Type::bf16, .operations = {located(Op::absmax)}, .nan = Nan::omit},
            {.type = Type::f32, .operations = {{Op::argmax}}},
            {.type = Type::f64, .operations = {{Op::max}}, .nan = Nan::omit}};
  }
  std::vector<Problem> all;
  for (const Type type : all_types) {
    for (const Operation& operation : std::vector<Operation>{{Op::min},
                                                             {Op::max},
                                                             {Op::absmax},
                                                             located(Op::min),
                                                             {Op::argmax},
                                                             located(Op::absmax),
                                                             {Op::any},
                                                             {Op::all},
                                                             {Op::count_nonzero}}) {
      for (const Nan nan : {Nan::propagate, Nan::omit}) {
        const Problem problem{.type = type, .operations = {operation}, .nan = nan};
        const Computation computation = computation_of(problem);
        if (cpu::has_sieve(computation) && computation.omit_nan == (nan == Nan::omit))
          all.push_back(problem);
      }
    }
  }
  return all;
}

/// Random data would settle a truth at once, and seldom has a tie that lies far from the first.
void make_mostly_constant(Random& random, HostTensor& input) {
  const auto bytes = static_cast<i64>(size_of(input.type));
  const auto element = [&](i64 offset) { return input.data() + offset * bytes; };
  std::vector<std::byte> usual(bytes);
  if (random.one_in(2)) std::copy_n(element(random.among(input.offsets)), bytes, usual.begin());
  const i64 rarity = random.up_to(2 * std::ssize(input.offsets));
  for (const i64 offset : input.offsets) {
    if (random.one_in(rarity)) {
      if (random.one_in(3)) std::fill_n(element(offset), bytes, std::byte{0});
    } else {
      std::ranges::copy(usual, element(offset));
    }
  }
}

TEST(CpuSieve, AgreesWithTheReference) {
  const Engine engine({.backend = Backend::cpu});
  Random random(1);
  for (const Problem& computation : sieved_computations()) {
    for (int runs = 0; runs < 60;) {
      const Problem problem = with_random_shape(random, computation, 20'000);
      std::vector<Candidate> candidates = candidates_of(problem, device_of(engine).info(), true);
      std::erase_if(candidates, [](const Candidate& c) { return c.solver->name() != "sieve"; });
      if (candidates.empty()) continue;
      ++runs;
      Trial trial = random_trial(random, problem);
      if (random.one_in(2)) make_mostly_constant(random, trial.input);
      const Candidate candidate = random.among(candidates);
      const auto results = PlacedTrial(engine, trial).run(prepare(engine, problem, candidate));
      ASSERT_EQ(faults_of(trial, results), "") << text_of(trial) << "\n" << text_of(candidate);
    }
  }
}

TEST(CpuSieve, ReadsLittleBeyondTheElementThatSettlesARow) {
  const WithVariable alone("DYNREDUCE_THREADS", "1");
  const Engine engine({.backend = Backend::cpu});
  constexpr i64 row = 16 << 20;
  constexpr i64 readable = 1 << 20;
  for (const i64 rows : {1, 3}) {
    // A read of the rest of a row would end the test with a signal.
    void* const memory = mmap(nullptr, rows * row, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(memory, MAP_FAILED);
    for (i64 i = 0; i < rows; ++i) {
      auto* const start = static_cast<std::uint8_t*>(memory) + i * row;
      ASSERT_EQ(mprotect(start, readable, PROT_READ | PROT_WRITE), 0);
      start[readable / 2] = 1;
    }
    for (const i64 step : {1, 4, 64}) {
      std::vector<std::uint8_t> found(rows);
      engine.reduce({.type = Type::boolean,
                     .lengths = {rows, row / step},
                     .strides = {row, step},
                     .axes = {1},
                     .operations = {{Op::any}}},
                    memory, {.values = static_cast<void*>(found.data())});
      EXPECT_EQ(std::ranges::count(found, 1), rows);
    }
    munmap(memory, rows * row);
  }
}

/// Every NaN settles the result, and each has bits of its own.
TEST(CpuSieve, GivesTheSameBitsHoweverFarOtherThreadsHaveGot) {
  std::vector<float> input(1 << 21);
  for (std::uint32_t i = 700'000; i < input.size(); i += 5000)
    input[i] = std::bit_cast<float>(0x7fc00000 + i);
  for (const char* threads : {"1", "2", "5"}) {
    const WithVariable count("DYNREDUCE_THREADS", threads);
    const Engine engine({.backend = Backend::cpu});
    for (int run = 0; run < 20; ++run) {
      float largest = 0;
      i64 index = 0;
      const std::vector<i64> lengths{std::ssize(input)};
      engine.reduce({.lengths = lengths, .operations = {{Op::max}}}, input, {.values = &largest});
      engine.reduce({.lengths = lengths, .operations = {{Op::argmax}}}, input, {.values = &index});
      ASSERT_EQ(index, 700'000);
      ASSERT_EQ(std::bit_cast<std::uint32_t>(largest), std::bit_cast<std::uint32_t>(input[index]));
    }
  }
}

}  // namespace
}  // namespace dynreduce::test
