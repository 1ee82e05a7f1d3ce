#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

struct Opaque;
struct OwnHalf {
  std::uint16_t bits = 0;
};

static_assert(std::convertible_to<Opaque*, Buffer>);
static_assert(std::convertible_to<std::span<float>, Buffer>);
static_assert(std::convertible_to<std::vector<float>, ConstBuffer>);
static_assert(!std::convertible_to<std::vector<float>, Buffer>, "the results would be lost");
static_assert(!std::convertible_to<const std::vector<float>&, Buffer>);
static_assert(!std::convertible_to<const float (&)[2], Buffer>);
static_assert(!std::convertible_to<const float*, Buffer>);
static_assert(!std::convertible_to<ConstBuffer, Buffer>);
static_assert(!std::convertible_to<std::vector<bool>&, ConstBuffer>);
static_assert(!std::convertible_to<std::vector<std::vector<float>>&, ConstBuffer>);
static_assert(!std::convertible_to<std::vector<float*>&, ConstBuffer>);
static_assert(!std::convertible_to<std::vector<ConstBuffer>&, ConstBuffer>);
static_assert(!std::convertible_to<std::vector<Output>&, ConstBuffer>);

std::string type_name(ConstBuffer buffer) {
  return std::string(buffer.type ? name_of(*buffer.type) : "-");
}

/// Such as "f32 24", with a dash for what is not known.
std::string knowledge_of(ConstBuffer buffer) {
  return type_name(buffer) + " " +
         (buffer.bytes == Buffer::unchecked ? "-" : std::to_string(buffer.bytes));
}

template <class... Elements>
std::string types_of() {
  std::string names;
  for (const ConstBuffer buffer : {ConstBuffer(static_cast<Elements*>(nullptr))...}) {
    names += (names.empty() ? "" : " ") + type_name(buffer);
  }
  return names;
}

TEST(TypedBuffers, KnowTheStandardNumbersAndNothingElse) {
  EXPECT_EQ((types_of<float, double, bool>()), "f32 f64 bool");
  EXPECT_EQ((types_of<std::int8_t, short, int, long, long long>()), "i8 i16 i32 i64 i64");
  EXPECT_EQ((types_of<unsigned short, unsigned, unsigned long, unsigned long long>()),
            "u16 u32 u64 u64");
  EXPECT_EQ((types_of<void, std::byte, char, std::uint8_t>()), "- - - -");
  EXPECT_EQ((types_of<Opaque, OwnHalf, std::complex<float>, char16_t>()), "- - - -");
}

TEST(TypedBuffers, TakeTheirSizeFromWhatHasOne) {
  float cube[2][3][4]{};
  const std::array<std::array<int, 3>, 2> nested{};
  std::vector<double> vector(5);
  EXPECT_EQ(knowledge_of(cube), "f32 96");
  EXPECT_EQ(knowledge_of(Buffer(cube)), "f32 96");
  EXPECT_EQ(knowledge_of(cube[1]), "f32 48");
  EXPECT_EQ(knowledge_of(cube + 1), "f32 -");
  EXPECT_EQ(knowledge_of({cube, 8}), "f32 8");
  EXPECT_EQ(knowledge_of(nested), "i32 24");
  EXPECT_EQ(knowledge_of(vector), "f64 40");
  EXPECT_EQ(knowledge_of(std::span(vector).subspan(2)), "f64 24");
  EXPECT_EQ(knowledge_of(vector.data()), "f64 -");
  EXPECT_EQ(knowledge_of(static_cast<void*>(vector.data())), "- -");
  EXPECT_EQ(knowledge_of(std::vector<OwnHalf>(3)), "- 6");
  EXPECT_EQ(knowledge_of({nullptr, 0}), "- 0");
}

class TypedCalls : public testing::Test {
 protected:
  /// The one-call form, a plan and the steps of a shard must all say the same.
  std::string outcome(ConstBuffer input, const Output& output) {
    std::string message = refusal_of([&] { engine.reduce(problem, input, output); });
    const Plan plan = engine.prepare(problem);
    std::vector<double> workspace(plan.workspace_bytes() / 8 + 1);
    EXPECT_EQ(refusal_of([&] { plan.run(input, output, workspace); }), message);
    const ShardPlan steps = engine.prepare(problem, {});
    std::vector<std::uint64_t> states(steps.states_bytes() / 8);
    const auto take_steps = [&] {
      steps.reduce(input, states);
      steps.merge(std::array<ConstBuffer, 1>{states}, states);
      steps.finish(states, output);
    };
    EXPECT_EQ(refusal_of(take_steps), message);
    return message;
  }

  const Engine engine = cpu_engine();
  Problem problem{.lengths = {2, 3}, .axes = {1}, .operations = {{Op::sum}}};
  const float matrix[2][3] = {{1, 2, 3}, {4, 5, 6}};
  std::vector<float> sums{-1, -1};
};

TEST_F(TypedCalls, RefuseAnInputOfAnotherType) {
  const std::vector<double> doubles(6, 1);
  const std::string message =
      "the input has elements of f64, but the problem reads f32; pass f32, or set Problem::type";
  EXPECT_EQ(outcome(doubles, {sums}), message);
  EXPECT_EQ(outcome(doubles.data(), {sums}), message);
  EXPECT_EQ(outcome({doubles.data(), 48}, {sums}), message);
  EXPECT_EQ(sums, (std::vector<float>{-1, -1}));
  EXPECT_EQ(outcome(matrix, {sums}), "accepted");
  EXPECT_EQ(sums, (std::vector<float>{6, 15}));
}

TEST_F(TypedCalls, RefuseValuesOfAnotherType) {
  problem = {.type = Type::i32, .lengths = {3}, .operations = {{Op::sum}}};
  const int x[] = {1, 2, 3};
  alignas(8) std::array<std::int32_t, 2> sum_and_neighbour{-1, -1};
  EXPECT_EQ(outcome(x, {sum_and_neighbour.data()}),
            "the output has elements of i32, but the problem writes i64; pass i64, or set "
            "Operation::output_type");
  problem.operations[0].output_type = Type::i32;
  EXPECT_EQ(outcome(x, {sum_and_neighbour.data()}), "accepted");
  EXPECT_EQ(sum_and_neighbour, (std::array{6, -1}));
}

TEST_F(TypedCalls, RefuseIndicesOfAnotherType) {
  problem.operations = {{.op = Op::max, .indices = true}};
  alignas(8) int narrow[4]{};
  EXPECT_EQ(outcome(matrix, {sums, narrow}),
            "the index output has elements of i32, but the problem writes i64; pass i64, or set "
            "Operation::index_type");
  std::array<long long, 2> wide{};
  EXPECT_EQ(outcome(matrix, {sums, wide}), "accepted");
  EXPECT_EQ(wide, (std::array{2LL, 2LL}));
}

TEST_F(TypedCalls, RefuseAContainerThatIsTooShort) {
  EXPECT_EQ(outcome(matrix[0], {sums}), "the input has 12 bytes; it needs 24");
  EXPECT_EQ(outcome(matrix, {std::span(sums).first(1)}), "the output has 4 bytes; it needs 8");
  EXPECT_EQ(outcome(std::vector<std::byte>(23), {sums}), "the input has 23 bytes; it needs 24");
}

TEST_F(TypedCalls, RefuseStridesThatLeadOutOfAContainer) {
  problem.strides = {-3, 1};
  EXPECT_EQ(outcome(matrix, {sums}),
            "negative strides reach 3 elements before the start of the input; pass a pointer to "
            "the element whose indices are all zero");
  EXPECT_EQ(outcome({matrix[1], sizeof matrix}, {sums}), "accepted");
  EXPECT_EQ(sums, (std::vector<float>{15, 6}));
}

TEST_F(TypedCalls, TakeTheBitsOfHalvesInAnUnsignedShortOrAnUnknownType) {
  problem = {.type = Type::f16, .lengths = {2}, .operations = {{Op::sum}}};
  const std::uint16_t ones[] = {0x3c00, 0x3c00};
  OwnHalf two;
  EXPECT_EQ(outcome(ones, {&two}), "accepted");
  EXPECT_EQ(two.bits, 0x4000);
  EXPECT_NE(outcome(ones, {sums}), "accepted");
  problem.type = Type::i16;
  EXPECT_EQ(outcome(ones, {}),
            "the input has elements of u16, but the problem reads i16; pass i16, or set "
            "Problem::type");
}

}  // namespace
}  // namespace dynreduce::test
