// In reproducible mode a row's bits depend on its values alone. Every batch, layout, solver and
// device is compared with the same recorded bits, and so with every other and with earlier
// releases.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/transform.hpp"
#include "host/reference/elements.hpp"
#include "properties/property_test.hpp"
#include "properties/transform_cases.hpp"
#include "support/problems.hpp"
#include "support/transform_problems.hpp"
#include "support/transform_trial.hpp"

namespace dynreduce::test {
namespace {

enum class RowKind { moderate, offset, far_apart, tiny, with_minus_infinity, with_nan };
constexpr int row_kinds = 6;
constexpr std::array<i64, 3> row_lengths{7, 48, 1680};

struct RecordedFunction {
  Problem computation;
  /// For each length: of each kind of row's results and statistics.
  std::array<std::array<std::uint32_t, row_kinds>, row_lengths.size()> digests;
};

Problem reproducibly(Function function, Type type, std::vector<Operand> operands = {},
                     std::optional<Type> output = {}) {
  return {.type = type,
          .reproducible = true,
          .operands = std::move(operands),
          .transform = Transform{function, output}};
}

// Users rely on these bits. A change to them breaks a promise, and is never the fix for this test.
std::vector<RecordedFunction> recorded_functions() {
  using enum Function;
  using enum Type;
  const Operand weight{.name = "weight"};
  const Operand bias{.name = "bias"};
  // clang-format off
  return {
      {reproducibly(softmax, f32),
       {{{0x9ed81620, 0x514b4ef4, 0x5e8295ed, 0xee559fd8, 0xf42e7799, 0xeb9a5665},
         {0x04ebdb54, 0x8dbe2ac7, 0x8e5004cb, 0x8d92b393, 0x71da5053, 0x356a7118},
         {0x69a71f41, 0x32f0f731, 0x27d2aa1d, 0x184011cc, 0x407bf3ee, 0xbc40c018}}}},
      {reproducibly(layer_norm, f32, {weight, bias}),
       {{{0x4632ba22, 0xa2c0fccf, 0x0ee179a3, 0xcf20a0f7, 0x5d0c02b5, 0x5d0c02b5},
         {0xb78a9daf, 0x88fe7c56, 0xe9a1b86a, 0xca44be08, 0x6760a148, 0x6760a148},
         {0x03fbe87e, 0x3890399e, 0xc82c45ab, 0x676d0923, 0x7cd6d048, 0x7cd6d048}}}},
      {reproducibly(rms_norm, bf16, {weight}, f32),
       {{{0xc25a8f6a, 0xc6c92c6c, 0xb764a784, 0x4647914a, 0x7e4f9c95, 0xeb9a5665},
         {0x9b599db5, 0x3b8d654b, 0x88972d93, 0xdc6307a4, 0x0ffb49a5, 0x356a7118},
         {0xb48f5feb, 0x06f105fa, 0x63fbbb97, 0x43531597, 0xff98b575, 0xbc40c018}}}},
      {reproducibly(log_softmax, f16, {}, f32),
       {{{0x28a49a17, 0x59650072, 0xa01c8738, 0xb70ecae8, 0x4ca9db87, 0xeb9a5665},
         {0x5e8f95ab, 0x2f154d56, 0xf90634b5, 0xa07f95dd, 0x1f0b8ac5, 0x356a7118},
         {0x5947aac1, 0x0b1937e0, 0xe343f7d7, 0xf60b35b9, 0xd555d62f, 0xbc40c018}}}},
      {reproducibly(cross_entropy, bf16, {{.type = i32, .name = "target"}}),
       {{{0x739f05f9, 0x118037a5, 0x2879f59a, 0x771b8a65, 0xb6267085, 0x5e0f1b75},
         {0x161c50a5, 0x4cc33d4e, 0x4d5136ea, 0x09c05579, 0x2af4f22c, 0x5e0f1b75},
         {0x3fd8a66c, 0x1ffa28e2, 0xadeb1ec4, 0x81da7ff9, 0x86c24c08, 0x5e0f1b75}}}},
      {reproducibly(quantize, f32, {}, f8e4m3),
       {{{0x5bc7b1d7, 0x3e5bef31, 0x2d95d83f, 0xe6f99306, 0x0d52d9d0, 0xf40930dd},
         {0x04f1df87, 0xf862a01e, 0x40cb0ef3, 0x3352aa63, 0xe0adcade, 0xed76d108},
         {0x6d5e2574, 0x8576735b, 0xff842541, 0xb4bb2d8a, 0x16679e08, 0x6567da68}}}},
      {reproducibly(softmax, f64),
       {{{0xe4f8e9e8, 0xbeaa4775, 0x81ba3e65, 0x19b8e23b, 0xc443a9ae, 0xeea4b0e5},
         {0x48cbfb9c, 0x825bd4c9, 0x21c6030c, 0x3a157d42, 0xc9370971, 0xd799dbc0},
         {0x8a730b90, 0x8a5ac073, 0xb900dd27, 0x3b77f350, 0x36c39e7e, 0x0a0f50c0}}}},
      {reproducibly(layer_norm, f64),
       {{{0x4cbfffbd, 0xa593ed41, 0x4e245fab, 0x18c0bcf2, 0x9e799e15, 0x9e799e15},
         {0x195c3c08, 0xbc456204, 0xaa3e33ca, 0x1a0ef570, 0xf7bf78f0, 0xf7bf78f0},
         {0x9fbde680, 0xc6ba80a4, 0xd588bc05, 0xebc400a0, 0x638a2df0, 0x638a2df0}}}}};
  // clang-format on
}

/// It calls no function whose last bit could differ between libraries.
double value_in_row(RowKind kind, Type type, i64 position) {
  Random random(position * row_kinds + static_cast<int>(kind));
  const double unit = 2 * random.fraction() - 1;
  switch (kind) {
    case RowKind::offset:
      return 1024 + 16 * unit;
    case RowKind::far_apart:
      return std::ldexp(unit, static_cast<int>(random.between(-12, 12)));
    case RowKind::tiny:
      return std::ldexp(unit, type == Type::f64 ? -1040 : type == Type::f16 ? -16 : -128);
    case RowKind::with_minus_infinity:
      return position % 5 == 1 ? -INFINITY : 4 * unit;
    case RowKind::with_nan:
      return position == 5 ? -NAN : unit;
    case RowKind::moderate:
      break;
  }
  return 8 * unit;
}

/// Rows of this length, alone or in a batch, over up to two axes that lie anywhere.
Problem random_arrangement(Random& random, Problem problem, i64 length) {
  const i64 batch =
      random.one_in(4) ? 1 : random.between(2, std::clamp<i64>(14'000 / length, 2, 70));
  problem.lengths = random_lengths(random, random.between(1, 2), batch);
  const i64 inner = length % 8 == 0 && !takes_targets(problem) ? random.among({1, 1, 3, 8}) : 1;
  const auto place = [&](i64 least, i64 own) {
    const i64 axis = random.between(least, std::ssize(problem.lengths));
    problem.lengths.insert(problem.lengths.begin() + axis, own);
    return static_cast<int>(axis);
  };
  std::vector<int> axes{place(0, length / inner)};
  if (inner > 1) axes.push_back(place(axes[0] + 1, inner));
  problem.axes = axes;
  if (random.one_in(3)) problem.strides = random_strides(random, problem.lengths, false);
  shape_other_arrays(random, problem, false);
  problem.transform.value().eps = {};
  problem.transform.value().ignore_index = -100;
  if (takes_targets(problem)) return problem;
  for (Operand& operand : problem.operands) {
    operand.strides = {};
    operand.lengths.assign(problem.lengths.size(), 1);
    for (const int axis : axes) operand.lengths[axis] = problem.lengths[axis];
  }
  return problem;
}

std::string_view bytes_at(const HostTensor& tensor, i64 offset) {
  const std::size_t bytes = size_of(tensor.type);
  return {reinterpret_cast<const char*>(tensor.data()) + offset * static_cast<i64>(bytes), bytes};
}

class ReproducibleTransforms : public PropertyTest {
 protected:
  /// Returns whether any arrangement of the recorded rows reaches the kernel.
  bool check_arrangements(const RecordedFunction& record, const Focus& focus, int series) {
    FirstStageBudget budget(2);
    int checked_batches = 0;
    for (auto seed = first_seed(series); seed < first_seed(series) + 5000 && checked_batches < 24;
         ++seed) {
      Random random(seed);
      const std::size_t length = seed % row_lengths.size();
      const auto forced = rig().force(
          random, random_arrangement(random, record.computation, row_lengths.at(length)), focus);
      if (!forced || !budget.admits(forced->schedule)) continue;
      ++checked_batches;
      if (is_wanted(seed) && !has_bits(*forced, record.digests.at(length), seed)) break;
    }
    return checked_batches > 0;
  }

 private:
  bool has_bits(const Forced& forced, const std::array<std::uint32_t, row_kinds>& digests,
                std::uint64_t seed) {
    Random random(~seed);
    const Problem& problem = forced.problem;
    const std::vector<ElementPlace> places = element_places(problem);
    Trial trial = blank_trial(random, problem);
    // Rows go by the offset of their statistics.
    std::map<i64, int> kinds;
    for (const ElementPlace& place : places) {
      const int kind =
          kinds.emplace(place.statistics, random.between(0, row_kinds - 1)).first->second;
      reference::store_real(problem.type,
                            value_in_row(static_cast<RowKind>(kind), problem.type, place.position),
                            trial.input.data(), place.offsets[0]);
      for (std::size_t i = 0; i < trial.operands.size(); ++i) {
        const double value = takes_targets(problem)
                                 ? 2
                                 : value_in_row(RowKind::moderate, Type::f32,
                                                place.position + 1 + static_cast<i64>(i));
        reference::store_real(trial.operands[i].type, value, trial.operands[i].data(),
                              place.offsets.at(i + 1));
      }
    }
    if (random.one_in(3)) try_in_place(trial);
    const std::vector<HostOutput> results = check(trial, forced, seed);
    if (results.empty()) return false;

    const std::size_t first_statistic = takes_targets(problem) ? 0 : 1;
    const std::size_t element_bytes = first_statistic * size_of(results[0].values.type);
    const std::size_t row_bytes = places.size() / kinds.size() * element_bytes;
    std::map<i64, std::string> rows;
    for (const ElementPlace& place : places) {
      std::string& row = rows.try_emplace(place.statistics, row_bytes, '\0').first->second;
      if (element_bytes == 0) continue;
      row.replace(place.position * element_bytes, element_bytes,
                  bytes_at(results[0].values, place.offsets.at(1 + trial.operands.size())));
    }
    for (auto& [offset, row] : rows) {
      for (const HostOutput& statistic : std::span(results).subspan(first_statistic))
        row += bytes_at(statistic.values, offset);
      const auto digest = static_cast<std::uint32_t>(fnv1a(row));
      if (digest == digests.at(kinds[offset])) continue;
      ADD_FAILURE() << fmt::format(
          "row kind {} has the digest {:#010x}\nproblem: {}\nchoice: {}\nDYNREDUCE_TEST_SEED={}",
          kinds[offset], digest, text_of(trial), forced.choice_text, seed);
      return false;
    }
    return true;
  }
};
DYNREDUCE_RUN_ON(ReproducibleTransforms, 1, 1, 16, with_general_path);

/// Where compiles are dear, the kernels take turns with the functions.
TEST_P(ReproducibleTransforms, HaveTheRecordedBitsInAnyBatchLayoutAndKernel) {
  const std::vector<RecordedFunction> records = recorded_functions();
  const int count = scaled(rig().is_real_gpu() ? 48 : rig().is_simulated() ? 8 : 3);
  for (int series = 0; series < count; ++series) {
    if (!is_mine(series) || (rig().is_simulated() && series % 3 != simulation_number())) continue;
    const RecordedFunction& record = records[series % records.size()];
    // A kernel for a few slots may hold none of the recorded rows. Then another of its solver's is
    // drawn.
    bool reached = false;
    for (int draw = 0; draw < 6 && !reached; ++draw) {
      const std::vector<Focus> kernels =
          rig().one_kernel_of_each_solver(record.computation, series + draw * count);
      reached = check_arrangements(
          record, kernels[(series + series / records.size()) % kernels.size()], series);
    }
    EXPECT_TRUE(reached) << "no arrangement reaches the solver of series " << series;
  }
}

}  // namespace
}  // namespace dynreduce::test
