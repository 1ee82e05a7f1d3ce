#include "host/bench/cases.hpp"

#include <gtest/gtest.h>

#include <map>
#include <set>

#include "core/reduction.hpp"
#include "core/type_info.hpp"
#include "dynreduce/error.hpp"
#include "host/bench/rig.hpp"

namespace dynreduce::bench {
namespace {

std::string refusal_of_case(const std::string& line) {
  try {
    parse_cases("suite,name,lengths,strides,offset,axes,op,dtype\n" + line, "file.csv");
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(BenchCases, TheBuiltInSuitesAreComplete) {
  std::map<std::string, int> sizes;
  for (const Case& listed : selected_cases({})) ++sizes[listed.suite];
  const std::map<std::string, int> expected{
      {"sweep", 180}, {"large", 20}, {"small", 6}, {"random", 100}};
  EXPECT_EQ(sizes, expected);
}

TEST(BenchCases, RandomSuitesKeepTheirPromises) {
  for (const std::uint64_t seed : {1, 2, 3}) {
    std::set<Op> ops;
    std::set<std::size_t> element_sizes;
    std::set<std::size_t> ranks;
    int views = 0;
    for (const Case& drawn : random_cases(seed)) {
      const Problem& problem = drawn.problem;
      const Reduction reduction = checked(problem);
      const auto bytes = reduction.outputs * reduction.count * size_of(problem.type);
      EXPECT_GE(bytes, 1U << 24) << drawn.name;
      EXPECT_LE(bytes, 1U << 30) << drawn.name;
      EXPECT_GE(runs_of(drawn).bytes(), bytes) << drawn.name;
      ops.insert(problem.operations.front().op);
      element_sizes.insert(size_of(problem.type));
      ranks.insert(problem.lengths.size());
      views += problem.strides.empty() ? 0 : 1;
    }
    EXPECT_EQ(ops.size(), all_ops.size());
    EXPECT_EQ(element_sizes, (std::set<std::size_t>{1, 2, 4}));
    EXPECT_EQ(ranks, (std::set<std::size_t>{2, 3, 4, 5}));
    EXPECT_EQ(views, 30);
  }
}

TEST(BenchCases, TheSeedAloneDecidesTheRandomSuite) {
  EXPECT_EQ(row_of(random_cases(7).back()).cells(), row_of(random_cases(7).back()).cells());
  EXPECT_NE(row_of(random_cases(7).back()).cells(), row_of(random_cases(8).back()).cells());
}

TEST(BenchCases, BadCasesAreRefusedByName) {
  const std::map<std::string, std::string> messages{
      {R"(s,n,"4,5",,,1,sum,f32)", "accepted"},
      {R"(s,n,4,5,,,1,sum,f32)", "line 2 of file.csv has 9 fields"},
      {R"(s,n,"4,x",,,1,sum,f32)", "case 1 ('n') of file.csv: the column lengths holds 'x'"},
      {R"(s,n,"4,5","5,1",3.0,1,sum,f32)", "the column offset holds '3.0'"},
      {R"(s,n,"4,5",,,,sum,f32)", "the column axes is missing"},
      {R"(s,n,"4,0",,,1,sum,f32)", "the input is empty"},
      {R"(s,n,"4,5","-5,1",14,1,sum,f32)", "the offset is 14; this view needs one from 15"},
      {R"(s,n,"4,5","150,100",,1,sum,f32)", "the stride 150 interleaves"},
      {R"(s,n,"1000000,1000000",,,1,sum,f32)", "the input touches 4000000000000 bytes"}};
  for (const auto& [line, message] : messages) {
    EXPECT_NE(refusal_of_case(line).find(message), std::string::npos) << refusal_of_case(line);
  }
}

TEST(BenchCases, AFileMayBeTypedLooselyOrComeFromASpreadsheet) {
  const std::vector<Case> cases = parse_cases(
      "\xef\xbb\xbfSuite, Name, Lengths, Strides, Axes, Op, Dtype\r\n"
      " \r\n"
      "mine, left half, \"4, 5\", \"10, 1\", 1, \"min, max\", f16\r\n"
      ",,,,,,\r\n",
      "file.csv");
  ASSERT_EQ(cases.size(), 1U);
  std::string cells;
  const Row row = row_of(cases[0]);
  for (const auto& [column, text] : row.cells()) cells += text + '|';
  EXPECT_EQ(cells, "mine|left half|4,5|10,1|0|1|min,max|f16|");
}

TEST(BenchCases, AnotherSeparatorIsRefusedByName) {
  try {
    parse_cases("suite;name;lengths;axes;op;dtype\ns;n;4,5;1;sum;f32\n", "file.csv");
    ADD_FAILURE() << "accepted";
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("line 1 of file.csv has no comma"));
  }
}

TEST(BenchCases, CopiesExceedFourTimesTheL2Cache) {
  const DeviceInfo gpu{.backend = Backend::cuda, .target = "", .name = "", .l2_bytes = 50 << 20};
  const auto copies_and_calls = [&](i64 elements) {
    const Case flat{"", "", {.lengths = {elements}, .operations = {{Op::sum}}}};
    const Rotation rotation = rotation_of(flat, gpu, Effort::full);
    return std::vector{rotation.copies, rotation.calls};
  };
  EXPECT_EQ(copies_and_calls(4096), (std::vector<i64>{64, 64}));
  EXPECT_EQ(copies_and_calls(64 * 3 * 280 * 81), (std::vector<i64>{13, 13}));
  EXPECT_EQ(copies_and_calls(20 << 20), (std::vector<i64>{3, 6}));
  EXPECT_EQ(copies_and_calls(1 << 28), (std::vector<i64>{1, 8}));
}

}  // namespace
}  // namespace dynreduce::bench
