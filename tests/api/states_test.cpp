// The rules of ShardPlan that random tilings do not reach, and what it refuses.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

using Words = std::vector<std::uint64_t>;

Buffer buffer_of(Words& words) { return {words.data(), 8 * words.size()}; }

Words reduced(const ShardPlan& plan, ConstBuffer input) {
  Words states(plan.states_bytes() / 8);
  plan.reduce(input, buffer_of(states));
  return states;
}

Words merged(const ShardPlan& plan, std::vector<Words> parts) {
  std::vector<ConstBuffer> buffers(parts.size());
  std::ranges::transform(parts, buffers.begin(), buffer_of);
  Words states(plan.states_bytes() / 8);
  plan.merge(buffers, buffer_of(states));
  return states;
}

template <class Value>
Value finished(const ShardPlan& plan, Words states) {
  Value value{};
  plan.finish(buffer_of(states), {.values = {&value, sizeof value}});
  return value;
}

class ShardRules : public testing::Test {
 protected:
  [[nodiscard]] ShardPlan plan_of(Op op, std::vector<std::int64_t> lengths, const Shard& shard = {},
                                  Ties ties = Ties::first) const {
    return engine.prepare({.lengths = std::move(lengths), .operations = {{op}}, .ties = ties},
                          shard);
  }

  Engine engine = cpu_engine();
  std::array<float, 3> x{4, 9, 9};
};

TEST_F(ShardRules, IndicesAreGlobalBeyond32Bits) {
  constexpr std::int64_t side = 1 << 20;
  const Shard shard{.whole_lengths = {side, side}, .offsets = {side - 3, 5}, .first_index = 7};
  const ShardPlan first = plan_of(Op::argmax, {3, 1}, shard);
  const ShardPlan last = plan_of(Op::argmax, {3, 1}, shard, Ties::last);
  EXPECT_EQ(finished<std::int64_t>(first, reduced(first, x.data())), (side - 2) * side + 12);
  EXPECT_EQ(finished<std::int64_t>(last, reduced(last, x.data())), (side - 1) * side + 12);
}

TEST_F(ShardRules, TensorsOfOtherShapesFollowOneAnother) {
  constexpr float least = -std::numeric_limits<float>::infinity();
  // The least value is also what kernels pad with.
  for (const auto& values : {x, std::array{least, least, least}}) {
    for (const Ties ties : {Ties::first, Ties::last}) {
      const ShardPlan empty = plan_of(Op::argmax, {0, 2}, {.first_index = 3}, ties);
      const Words states = merged(
          empty,
          {reduced(plan_of(Op::argmax, {1, 3}, {.first_index = 3}, ties), values.data()),
           reduced(empty, nullptr), reduced(plan_of(Op::argmax, {3}, {}, ties), values.data())});
      const std::int64_t first = values == x ? 1 : 0;
      EXPECT_EQ(finished<std::int64_t>(empty, states), ties == Ties::last ? 5 : first);
    }
  }
}

TEST_F(ShardRules, IndicesNeedAnElementAndATypeThatHoldsThem) {
  const ShardPlan empty = plan_of(Op::argmax, {0});
  EXPECT_EQ(refusal_of([&] { finished<std::int64_t>(empty, reduced(empty, nullptr)); }),
            "the states are of no elements, and so have no index; merge in a shard that has some");

  const Problem narrow{.lengths = {0}, .operations = {{.op = Op::argmax, .index_type = Type::i32}}};
  const Shard far{.first_index = (std::int64_t{1} << 31) - 2};
  const Words states = reduced(plan_of(Op::argmax, {3}, far), x.data());
  const std::string refusal =
      "i32 cannot hold the indices of 2147483649 reduced elements; choose i64";
  EXPECT_EQ(refusal_of([&] { finished<std::int32_t>(engine.prepare(narrow, {}), states); }),
            refusal);
  EXPECT_EQ(refusal_of([&] {
              static_cast<void>(
                  engine.prepare(narrow, {.whole_lengths = {3}, .first_index = far.first_index}));
            }),
            refusal);
}

TEST_F(ShardRules, SomeOperationsHaveNoReproducibleStates) {
  const Problem problem{
      .lengths = {3}, .operations = {{Op::sum}, {Op::logsumexp}}, .reproducible = true};
  EXPECT_EQ(refusal_of([&] { static_cast<void>(engine.prepare(problem, Shard{})); }),
            "logsumexp has no reproducible mode in shards or over ranks; reduce the whole tensor "
            "in one call, or leave that mode");
}

TEST_F(ShardRules, AnOutputThatNoShardReachesHasNoIndex) {
  const ShardPlan plan =
      engine.prepare({.lengths = {1, 3}, .axes = {1}, .operations = {{Op::argmax}}},
                     {.whole_lengths = {2, 3}, .offsets = {1, 0}});
  using Pair = std::array<std::int64_t, 2>;
  EXPECT_EQ(finished<Pair>(plan, reduced(plan, x.data())), (Pair{-1, 1}));
}

TEST_F(ShardRules, ASumMayPassTheRangeOfItsAccumulator) {
  const ShardPlan plan = plan_of(Op::sum, {3});
  const std::array<float, 3> large{3e38F, 0, 0};
  const Words states = merged(plan, {reduced(plan, large.data()), reduced(plan, large.data())});
  const Problem wide_output{.lengths = {0},
                            .operations = {{.op = Op::sum, .output_type = Type::f64}}};
  EXPECT_EQ(finished<double>(engine.prepare(wide_output, {}), states), 2.0 * large[0]);
}

TEST_F(ShardRules, AShardMustLieInTheWhole) {
  const auto refusal = [&](const Shard& shard) {
    return refusal_of([&] { static_cast<void>(plan_of(Op::sum, {3}, shard)); });
  };
  EXPECT_EQ(refusal({.whole_lengths = {5}, .offsets = {3}}),
            "along axis 0 the shard has offset 3 and length 3; it must lie within the whole's "
            "length of 5");
  EXPECT_EQ(refusal({.offsets = {-1}}),
            "along axis 0 the shard has offset -1 and length 3; it must lie within the whole's "
            "length of 3");
  EXPECT_EQ(
      refusal({.offsets = {0, 0}}),
      "the input has 1 axes but the shard has 2 offsets [0, 0]; give one for each axis, or none");
  EXPECT_EQ(refusal({.whole_lengths = {3, 1}}),
            "the input has 1 axes but the shard has 2 whole lengths [3, 1]; give one for each "
            "axis, or none");
  EXPECT_EQ(refusal({.whole_lengths = {std::int64_t{1} << 49}}),
            "the lengths [562949953421312] overflow: their product may be at most 2^48");
  EXPECT_EQ(refusal({.first_index = -1}),
            "the shard's first index is -1; it must be from 0 to 2^62");
}

/// The plan has two row sums. The first part is its own, and the second is on trial.
class ForeignStates : public ShardRules {
 protected:
  /// Why a merge refuses them. Finishing must refuse them alike, and neither may write.
  std::string refusal_for(Words states, std::optional<std::size_t> bytes = {}) {
    const ConstBuffer theirs{states.data(), bytes.value_or(8 * states.size())};
    Words target = own;
    std::array<float, 2> sums{-1, -1};
    const std::string merging = refusal_of([&] {
      plan.merge(std::array<ConstBuffer, 2>{buffer_of(target), theirs}, buffer_of(target));
    });
    const std::string finishing = refusal_of([&] { plan.finish(theirs, {.values = sums.data()}); });
    EXPECT_EQ(target, own);
    EXPECT_EQ(sums[0], -1);
    std::string reason = finishing.substr(std::min(finishing.size(), std::strlen("the states ")));
    EXPECT_EQ(merging, "the states of part 1 " + reason);
    return reason;
  }

  std::string refusal_after(const std::function<void(Problem&)>& edit) {
    Problem other = problem;
    edit(other);
    return refusal_for(merged(engine.prepare(other, {}), {}));
  }

  Problem problem{.lengths = {2, 0}, .axes = {1}, .operations = {{Op::sum}}};
  ShardPlan plan = engine.prepare(problem, {});
  Words own = merged(plan, {});
};

TEST_F(ForeignStates, OfAnotherProblemAreRefused) {
  const std::string ours = "; the plan has sum, accumulator f32 (16 bytes)";
  EXPECT_EQ(refusal_after([](Problem& p) { p.operations = {{Op::argmax}}; }),
            "have as operation 0 argmax, accumulator f32 (16 bytes)" + ours);
  EXPECT_EQ(refusal_after([](Problem& p) { p.type = Type::f64; }),
            "have as operation 0 sum, accumulator f64 (40 bytes)" + ours);
  // The hash is that of ";x".
  EXPECT_EQ(
      refusal_after([](Problem& p) { p.operations[0].expression = "x"; }),
      "have as operation 0 sum of the expression 081a4607b4d66de6, accumulator f32 (16 bytes)" +
          ours);
  EXPECT_EQ(refusal_after([](Problem& p) { p.nan = Nan::omit; }),
            "have the mode nan=omit ties=first reproducible=false; the plan has nan=propagate "
            "ties=first reproducible=false");
  EXPECT_EQ(refusal_after([](Problem& p) { p.lengths = {1, 0}; }),
            "have the output lengths [1]; the plan has [2]");
  EXPECT_EQ(refusal_after([](Problem& p) { p.lengths = {2, 0, 1}; }),
            "have an output of rank 2; the plan's has rank 1");
}

TEST_F(ForeignStates, WithAnyOtherHeaderAreRefused) {
  constexpr std::size_t header_words = 6;
  for (std::size_t bit = 0; bit < 64 * header_words; ++bit) {
    if (bit / 64 == 2) continue;  // The highest index may be anything.
    Words states = own;
    states[bit / 64] ^= std::uint64_t{1} << bit % 64;
    const std::string refusal = refusal_for(states);
    if (bit == 0) {
      EXPECT_EQ(refusal,
                "start with the word 0x74617473726e7965; dynreduce's start with "
                "0x74617473726e7964, or \"dynrstat\"");
    } else if (bit == 64) {
      EXPECT_EQ(refusal, "have format version 3; this release reads versions 1 to 2");
    }
  }
}

TEST_F(ForeignStates, ThatAreCutShortAreRefused) {
  for (std::size_t bytes = 1; bytes < plan.states_bytes(); ++bytes) {
    // The copy ends with them, so a sanitizer sees any read beyond.
    const Words start(own.begin(), own.begin() + static_cast<std::ptrdiff_t>((bytes + 7) / 8));
    EXPECT_EQ(refusal_for(start, bytes), "have " + std::to_string(bytes) + " bytes; they need 80");
  }
  EXPECT_EQ(refusal_for({}), "are null; they need 80 bytes");
}

TEST_F(ShardRules, BuffersAreChecked) {
  const ShardPlan plan = plan_of(Op::sum, {3});
  Words states = reduced(plan, x.data());
  states.resize(2 * states.size());
  auto* const start = reinterpret_cast<std::byte*>(states.data());
  const std::array<ConstBuffer, 1> part{start};
  const std::array<double, 1> parameter{1};
  const std::vector<std::pair<std::function<void()>, std::string>> cases{
      {[&] { plan.reduce({x.data(), 8}, start); }, "the input has 8 bytes; it needs 12"},
      {[&] { plan.reduce(x.data(), {start, 40}); }, "the states buffer has 40 bytes; it needs 56"},
      {[&] { plan.reduce(x.data(), start + 4); }, "misaligned; it needs a multiple of 8 bytes"},
      {[&] { plan.reduce(start, start); }, "overlaps the input"},
      {[&] { plan.reduce(x.data(), start, {start + 56, 1}); }, "the workspace has 1 bytes"},
      {[&] { plan.reduce(x.data(), start, start + 16); }, "overlaps the states buffer"},
      {[&] { plan.reduce(x.data(), start, {}, nullptr, parameter); },
       "1 values were given for the operations' 0 parameters"},
      {[&] { plan.merge(part, start + 8); }, "overlap part 0"},
      {[&] { plan.merge(part, {start + 56, 8}); }, "merged states has 8 bytes; it needs 56"},
      {[&] { plan.finish(start + 1, {.values = x.data()}); }, "are misaligned"},
      {[&] { plan.finish(start, {.values = start + 40}); }, "overlaps the states buffer"},
      {[&] { plan.finish(start, Output{}); }, "the output is null"},
      {[&] { plan.finish(start, std::span<const Output>()); }, "0 outputs were given"}};
  const Words before = states;
  for (const auto& [call, message] : cases) {
    EXPECT_NE(refusal_of(call).find(message), std::string::npos) << refusal_of(call);
  }
  EXPECT_EQ(states, before);
}

using CShards = CRowSums;

TEST_F(CShards, RowsMergeIntoTheWhole) {
  const std::array<std::int64_t, 2> whole = lengths;
  lengths[0] = 1;
  dynreduce_shard_plan* plan = nullptr;
  std::array<std::array<std::uint64_t, 10>, 2> states{};
  for (const std::int64_t row : {0, 1}) {
    const std::array<std::int64_t, 2> offsets{row, 0};
    const dynreduce_shard shard{sizeof shard, whole.data(), offsets.data()};
    dynreduce_shard_plan_destroy(plan);
    ASSERT_EQ(dynreduce_shard_plan_create(engine, &problem, &shard, &plan), DYNREDUCE_SUCCESS);
    std::size_t bytes = 0;
    EXPECT_EQ(dynreduce_shard_plan_states_bytes(plan, &bytes), DYNREDUCE_SUCCESS);
    ASSERT_EQ(bytes, sizeof states[0]);
    EXPECT_EQ(dynreduce_shard_plan_workspace_bytes(plan, &bytes), DYNREDUCE_SUCCESS);
    std::vector<std::byte> workspace(row == 0 ? bytes : 0);
    EXPECT_EQ(dynreduce_shard_plan_reduce(plan, &matrix.at(3 * row), 12, &states.at(row),
                                          sizeof states[0], workspace.data(), workspace.size(),
                                          nullptr, nullptr, 0),
              DYNREDUCE_SUCCESS);
  }
  const std::array<const void*, 2> parts{states.data(), &states[1]};
  std::array<std::size_t, 2> sizes{sizeof states[0], 8};
  const auto merge = [&](const void* const* given) {
    return dynreduce_shard_plan_merge(plan, given, sizes.data(), 2, &states[1], DYNREDUCE_UNCHECKED,
                                      nullptr);
  };
  EXPECT_EQ(refusal_of(merge(nullptr)), "`parts` is null; the call needs it");
  EXPECT_EQ(refusal_of(merge(parts.data())), "the states of part 1 have 8 bytes; they need 80");
  sizes[1] = sizes[0];
  EXPECT_EQ(merge(parts.data()), DYNREDUCE_SUCCESS);
  EXPECT_EQ(dynreduce_shard_plan_finish(plan, &states[1], sizes[1], &output, 1, nullptr),
            DYNREDUCE_SUCCESS);
  EXPECT_EQ(results, (Pair{9, 18}));
  dynreduce_shard_plan_destroy(plan);

  const dynreduce_shard outside{sizeof outside, nullptr, whole.data()};
  EXPECT_EQ(dynreduce_shard_plan_create(engine, &problem, &outside, &plan),
            DYNREDUCE_INVALID_ARGUMENT);
  EXPECT_EQ(plan, nullptr);
}

}  // namespace
}  // namespace dynreduce::test
