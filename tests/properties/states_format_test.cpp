// The bytes of states are what docs/states-format.md says, and stored ones still open.
#include <gtest/gtest.h>

#include <cmath>

#include "core/type_table.hpp"
#include "dynreduce/dynreduce.h"
#include "host/reference/elements.hpp"
#include "properties/operand_computations.hpp"
#include "properties/sharded_computations.hpp"
#include "properties/sharding.hpp"
#include "properties/states_decoder.hpp"
#include "properties/states_version1.hpp"

namespace dynreduce::test {
namespace {

std::vector<Problem> built_in_computations() {
  std::vector<Problem> computations = sharded_computations();
  for (const Problem& more : reproducible_computations()) computations.push_back(more);
  computations.push_back({.type = Type::f32, .operations = {{Op::rms}, {Op::count}}});
  for (const Problem& more : weighted_computations()) computations.push_back(more);
  return computations;
}

/// Its middle axis of 5 is reduced, between two that are kept.
Trial small_trial(Problem problem, i64 kept_length, double scale = 1) {
  problem.lengths = {kept_length, 5, kept_length};
  problem.axes = {1};
  for (Operand& operand : problem.operands) operand.lengths = {5, 1};
  Random random(0);
  Trial trial = blank_trial(random, problem);
  constexpr std::array values{3.3, -1.1, 7.7, 7.7, 2.2, 5.5, 0.3};
  for (i64 i = 0; i < std::ssize(trial.input.offsets); ++i) {
    reference::store_real(problem.type, values.at(i % values.size()) * scale, trial.input.data(),
                          i);
  }
  for (HostTensor& operand : trial.operands) {
    for (const i64 i : operand.offsets)
      reference::store_real(operand.type, std::abs(values.at(i)), operand.data(), i);
  }
  return trial;
}

/// As outputs, so that the reference can judge them.
std::vector<HostOutput> decoded_outputs(const Trial& trial, const DecodedStates& states) {
  std::vector<HostOutput> outputs = trial.outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const DecodedOperation& operation = states.operations.at(i);
    auto& values = outputs[i].values;
    auto& indices = outputs[i].indices;
    for (i64 at = 0; at < std::ssize(values.offsets); ++at) {
      const auto result = static_cast<double>(operation.results.at(at));
      const bool rounds = trial.problem.operations[i].round_to_nearest;
      reference::store_real(values.type, rounds ? std::nearbyint(result) : result, values.data(),
                            at);
      if (operation.indices == 0) continue;
      reference::store_whole(indices.type, operation.result_indices.at(at), indices.data(), at);
    }
  }
  return outputs;
}

StatesBytes from_hex(std::string_view hex) {
  StatesBytes bytes;
  for (; !hex.empty(); hex.remove_prefix(2)) {
    bytes.push_back(static_cast<std::byte>(std::stoi(std::string(hex.substr(0, 2)), nullptr, 16)));
  }
  return bytes;
}

class StatesFormat : public testing::Test {
 protected:
  /// Of the elements from `first` to `end` along the reduced axis.
  StatesBytes states_of(const Trial& trial, i64 first, i64 end) {
    const i64 kept = trial.problem.lengths[0];
    return sharder.reduce(random, trial,
                          piece_of(trial.problem, {0, first, 0}, {kept, end - first, kept}));
  }

  Random random{0};
  Sharder sharder = Sharder::frugal(Engine({.backend = Backend::cpu}));
};

TEST_F(StatesFormat, IsAsDocumented) {
  for (const Problem& computation : built_in_computations()) {
    // The squares of the last two need the outer totals of norm2.
    for (const double scale : {1.0, 1e-140, 1e140}) {
      if (scale != 1 && computation.type != Type::f64) continue;
      const Trial trial = small_trial(computation, 2, scale);
      SCOPED_TRACE(text_of(trial));
      const DecodedStates states = decode_states(
          sharder.merge(random, trial.problem, {states_of(trial, 0, 2), states_of(trial, 2, 5)}));
      EXPECT_EQ(states.lengths, (std::vector<i64>{2, 2}));
      EXPECT_EQ(states.mode, (computation.nan == Nan::omit ? 1 : 0) +
                                 (computation.ties == Ties::last ? 2 : 0) +
                                 (computation.reproducible ? 4 : 0));
      EXPECT_EQ(states.index_end, computation_of(computation).tracks_positions() ? 5U : 0U);
      EXPECT_EQ(faults_of(trial, decoded_outputs(trial, states)), "");
    }
  }
}

TEST_F(StatesFormat, OfVersion1StillOpens) {
  const std::vector<Problem> computations = built_in_computations();
  ASSERT_LE(version1_states.size(), computations.size());
  for (std::size_t i = 0; i < version1_states.size(); ++i) {
    const Trial trial = small_trial(computations[i], 1);
    SCOPED_TRACE(text_of(trial));
    const StatesBytes stored = from_hex(version1_states.at(i));
    const StatesBytes states =
        sharder.merge(random, trial.problem, {stored, states_of(trial, 3, 5)});
    EXPECT_EQ(faults_of(trial, sharder.finish(trial, states)), "");
    if (trial.problem.reproducible) {
      EXPECT_TRUE(sharder.merge(random, trial.problem, {stored}) == states_of(trial, 0, 3));
    }

    // Alone, they finish as the three elements that they hold.
    Trial three = trial;
    three.problem.lengths[1] = 3;
    EXPECT_EQ(faults_of(three, sharder.finish(three, stored)), "");
  }
}

TEST_F(StatesFormat, OfVersion1FinishIntoAnyTypeOfOutput) {
  // The sums and moments of f32, and of i8.
  for (const std::size_t i : {0, 5}) {
    Problem computation = built_in_computations().at(i);
    for (Operation& operation : computation.operations) operation.output_type = Type::i32;
    Trial trial = small_trial(computation, 1);
    trial.problem.lengths[1] = 3;
    EXPECT_EQ(faults_of(trial, sharder.finish(trial, from_hex(version1_states.at(i)))), "");
  }
}

TEST_F(StatesFormat, OfAUsersTextStillOpens) {
  Trial trial = small_trial(users_computation(), 1);
  trial.outputs[0].parameters = {99, -20};
  trial.outputs[2].parameters = {0};
  const StatesBytes stored = from_hex(version1_users_states);
  const StatesBytes upgraded = sharder.merge(random, trial.problem, {stored});
  EXPECT_TRUE(upgraded == states_of(trial, 0, 3));
  const auto results = sharder.finish(trial, stored);
  EXPECT_EQ(reference::load_real(Type::f32, results[0].values.data()), -7.7F);

  const std::vector<DecodedOperation> operations = decode_states(upgraded).operations;
  EXPECT_EQ(operations.at(0).text_kind, 2);
  EXPECT_EQ(operations.at(0).value_type, DYNREDUCE_TYPE_F32);
  EXPECT_EQ(operations.at(1).record_bytes, 8U);
  EXPECT_EQ(operations.at(2).results.at(0), 1);
  // That of "to,;abs(x - to)".
  EXPECT_EQ(operations.at(2).text_hash, 0x470a32d70b1e0070U);
}

}  // namespace
}  // namespace dynreduce::test
