// Callers compiled with the header of an earlier or a later release.
#include <algorithm>
#include <cstring>

#include "api/api_test.hpp"

namespace dynreduce::test {
namespace {

// The last members of the first release. New ones go after them.
static_assert(offsetof(dynreduce_engine_options, device) == 12);
static_assert(offsetof(dynreduce_operation, correction) == 32);
static_assert(offsetof(dynreduce_problem, index_strides) == 80);
static_assert(offsetof(dynreduce_output, beta) == 48);

/// An array as a caller lays it out whose struct has `size` bytes. Bytes that are not zero follow.
template <class Struct>
class Resized {
 public:
  Resized(std::initializer_list<Struct> elements, std::size_t size)
      : bytes(elements.size() * size + sizeof(Struct), 0xff) {
    unsigned char* place = bytes.data();
    for (Struct element : elements) {
      element.struct_size = size;
      std::memset(place, 0, size);
      std::memcpy(place, &element, std::min(size, sizeof element));
      place += size;
    }
  }

  [[nodiscard]] const Struct* get() const { return reinterpret_cast<const Struct*>(bytes.data()); }

  std::vector<unsigned char> bytes;
};

class CGrowth : public CRowSums {
 protected:
  /// The minima and the maxima of the rows, with each struct of the given size.
  std::string extremes(std::size_t problem_size, std::size_t operation_size,
                       std::size_t output_size) {
    const Resized<dynreduce_operation> operations({{0, DYNREDUCE_OP_MIN}, {0, DYNREDUCE_OP_MAX}},
                                                  operation_size);
    problem.operations = operations.get();
    problem.operation_count = 2;
    return refusal_of(reduce(Resized({problem}, problem_size).get(),
                             Resized({output, output_to(maxima)}, output_size).get()));
  }

  Pair maxima = untouched;
};

TEST_F(CGrowth, ShorterStructsGetTheDefaultsOfWhatTheyLack) {
  ASSERT_EQ(extremes(offsetof(dynreduce_problem, nan), offsetof(dynreduce_operation, accumulator),
                     offsetof(dynreduce_output, indices)),
            "accepted");
  EXPECT_EQ(results, (Pair{1, 2}));
  EXPECT_EQ(maxima, (Pair{5, 8}));
}

TEST_F(CGrowth, LongerStructsWorkWhileTheirNewMembersAreZero) {
  ASSERT_EQ(extremes(sizeof problem + 8, sizeof operation + 16, sizeof output + 24), "accepted");
  EXPECT_EQ(results, (Pair{1, 2}));
  EXPECT_EQ(maxima, (Pair{5, 8}));
}

TEST_F(CGrowth, AMemberThatThisReleaseLacksIsRefused) {
  constexpr std::size_t known = sizeof operation;
  Resized operations({operation, operation}, known + 8);
  operations.bytes[2 * (known + 8) - 1] = 1;
  problem.operations = operations.get();
  problem.operation_count = 2;
  EXPECT_EQ(refusal_of(reduce()), "a dynreduce_operation of " + std::to_string(known + 8) +
                                      " bytes sets a member past the " + std::to_string(known) +
                                      " that release " + dynreduce_version() +
                                      " knows; use a later library");
}

TEST_F(CGrowth, AnUnsetSizeIsRefused) {
  for (const std::size_t size : {0, 8, 20, 1 << 20}) {
    output.struct_size = size;
    EXPECT_EQ(refusal_of(reduce()), "a dynreduce_output has struct_size " + std::to_string(size) +
                                        "; set it to sizeof(dynreduce_output)");
  }
  Resized array({operation, operation}, 40);
  const std::size_t other_size = 32;
  std::memcpy(&array.bytes[40], &other_size, sizeof other_size);
  problem.operations = array.get();
  problem.operation_count = 2;
  EXPECT_EQ(refusal_of(reduce()),
            "dynreduce_operation 1 has struct_size 32 but the first has 40; they must be equal");
  EXPECT_EQ(results, untouched);
}

}  // namespace
}  // namespace dynreduce::test
