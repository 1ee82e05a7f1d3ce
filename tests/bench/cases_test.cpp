#include "host/bench/cases/cases.hpp"

#include <gtest/gtest.h>

#include <map>
#include <numeric>
#include <set>

#include "core/operation_table.hpp"
#include "core/reduction.hpp"
#include "core/type_table.hpp"
#include "dynreduce/error.hpp"
#include "host/bench/timing/rig.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::bench {
namespace {

/// The cells of each case, or the message with which the file is refused.
std::string outcome_of_file(const std::string& text) {
  std::string cells;
  try {
    for (const Case& parsed : parse_cases(text, "file.csv")) {
      const Row row = row_of(parsed);
      for (const auto& [column, cell] : row.cells()) cells += cell + '|';
    }
  } catch (const Error& error) {
    return error.what();
  }
  return cells;
}

std::string refusal_of_case(const std::string& line) {
  return outcome_of_file("suite,name,lengths,strides,offset,axes,op,dtype\n" + line);
}

TEST(BenchCases, TheBuiltInSuitesAreComplete) {
  std::map<std::string, int> sizes;
  for (const Case& listed : selected_cases({})) ++sizes[listed.suite];
  const std::map<std::string, int> expected{
      {"sweep", 180},  {"large", 20},         {"small", 6},      {"random", 100},
      {"paired", 14},  {"random-paired", 60}, {"normalise", 24}, {"random-normalise", 60},
      {"medium", 100}, {"ragged", 11},        {"take", 4},       {"random-ragged", 30}};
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
    EXPECT_EQ(ops.size(), all_ops.size() - 1) << "all but count";
    EXPECT_EQ(element_sizes, (std::set<std::size_t>{1, 2, 4}));
    EXPECT_EQ(ranks, (std::set<std::size_t>{2, 3, 4, 5}));
    EXPECT_EQ(views, 30);
  }
}

TEST(BenchCases, TheMediumSuiteSpansItsSizes) {
  std::set<i64> sizes;
  for (const Case& drawn : medium_cases(2)) {
    const Reduction reduction = checked(drawn.problem);
    sizes.insert(reduction.outputs * reduction.count *
                 static_cast<i64>(size_of(drawn.problem.type)));
  }
  EXPECT_TRUE(*sizes.begin() >= 500'000 && *sizes.begin() < 1'000'000) << *sizes.begin();
  EXPECT_TRUE(*sizes.rbegin() > 100'000'000 && *sizes.rbegin() <= 200'000'000) << *sizes.rbegin();
}

TEST(BenchCases, TheSeedAloneDecidesTheRandomSuite) {
  EXPECT_EQ(row_of(random_cases(7).back()).cells(), row_of(random_cases(7).back()).cells());
  EXPECT_NE(row_of(random_cases(7).back()).cells(), row_of(random_cases(8).back()).cells());
}

TEST(BenchCases, BadCasesAreRefusedByName) {
  const std::map<std::string, std::string> messages{
      {R"(s,n,"4,5",,,1,sum,f32)", "s|n|4,5||0|1|sum|f32|"},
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

TEST(BenchCases, SegmentsAndListsAreReadBackAndChecked) {
  const auto outcome = [](const std::string& operands) {
    return outcome_of_file("suite,name,lengths,axes,dtype,op,operands\ns,n,20,0,f32,sum," +
                           operands);
  };
  EXPECT_EQ(outcome("take=i32 weights=f32:20 offsets=i64:power:4"),
            "s|n|20||0|0|sum|f32|weights=f32:20 offsets=i64:power:4 take=i32|");
  EXPECT_EQ(outcome("each=8+2*3+3+3"), "s|n|20||0|0|sum|f32|each=1*8+4*3|");
  for (const auto& [operands, message] :
       {std::pair{"offsets=i64:even:4", "one of the mixes equal, uniform"},
        {"offsets=i64:equal:0", "a mean length of at least 1"},
        {"offsets=f32:equal:4", "it must be of i64 or i32"},
        {"take=i64", "needs offsets"},
        {"list=3*7", "the list's arrays have 21 elements"},
        {"list=0*7+20", "'0*7' describes no arrays"}}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, message, outcome(operands));
  }
}

/// test_programs.py holds the peers' offsets to the same sums.
TEST(BenchCases, EachMixHasItsRecordedOffsets) {
  for (const auto& [mix, sum] : {std::pair{Mix::equal, 50500},
                                 {Mix::uniform, 58149},
                                 {Mix::power, 45797},
                                 {Mix::sparse, 26164},
                                 {Mix::giant, 57184}}) {
    const std::vector<i64> offsets = offsets_of({.mix = mix, .mean_length = 10}, 1000);
    EXPECT_EQ(std::reduce(offsets.begin(), offsets.end()), sum);
  }
}

TEST(BenchCases, TenTimesTheSizeNeedsAtMostTenTimesTheWorkspace) {
  Selection selection;
  selection.suites = {"ragged", "take"};
  const std::vector<Case> cases = selected_cases(selection);
  selection.scale = 10;
  const std::vector<Case> larger = selected_cases(selection);
  for (const char* target : {"x86-64-v3", "gfx942", "sm_90"}) {
    const auto workspace_of = [&](const Case& listed) {
      return best_schedule(checked(listed.problem), describe_target(target)).workspace_bytes;
    };
    for (std::size_t i = 0; i < cases.size(); ++i) {
      EXPECT_NEAR(static_cast<double>(storage_bytes(larger[i])) /
                      static_cast<double>(storage_bytes(cases[i])),
                  10, 0.01);
      EXPECT_LE(workspace_of(larger[i]), 10 * workspace_of(cases[i]))
          << cases[i].name << " on " << target;
    }
  }
}

TEST(BenchCases, OperandsAreReadBackAndChecked) {
  const auto outcome = [](const std::string& rest) {
    return outcome_of_file("suite,name,lengths,axes,dtype,op,operands\ns,n,\"4,5\",1,f16," + rest);
  };
  EXPECT_EQ(outcome("sum(x - y),y=f32:5  where=bool:4x1"),
            "s|n|4,5||0|1|sum(x-y)|f16|y=f32:5 where=bool:4x1|");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "'mask=bool:5' is not an operand",
                      outcome("sum,mask=bool:5"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "cannot verify the expression 'x/y'",
                      outcome("sum(x/y),y=f16:5"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "do not broadcast", outcome("sum,factor=f16:4"));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "unknown column 'operand'",
                      outcome_of_file("suite,name,lengths,strides,offset,axes,op,dtype,operand\n"));
}

TEST(BenchCases, TransformsAreReadBackAndChecked) {
  const std::map<std::string, std::string> outcomes{
      {"softmax,where=bool:5", "|softmax|f16|where=bool:5|"},
      {"quantize( i8 ),", "|quantize(i8)|f16||"},
      {R"-("transform(x / max(n, 1e-12), n = absmax)",)-", "|transform(x/max(n,1e-12),n=absmax)|"},
      {"cross_entropy,target=i32:4", "|cross_entropy|f16|target=i32:4|"},
      {"quantize,", "choose i8 or an 8-bit float"},
      {"quantize(i8,", "'quantize(i8' must end with its closing bracket"},
      {R"("softmax,sum",)", "the transform softmax must stand alone"},
      {R"("sum,softmax",)", "the transform softmax must stand alone"},
      {"softmx,", "the functions are transform, softmax,"},
      {R"-("transform(x/n,n=sum)",)-", "cannot verify 'transform(x/n,n=sum)'; it knows"},
      {"softmax,bias=f16:5", "softmax takes no"},
      {"rms_norm,weight=f16:3x4x5", "each must broadcast to the input's"},
      {"cross_entropy,target=i64:5", "the target has the shape [5]; it must be [4]"}};
  for (const auto& [rest, outcome] : outcomes) {
    EXPECT_PRED_FORMAT2(
        testing::IsSubstring, outcome,
        outcome_of_file("suite,name,lengths,axes,dtype,op,operands\ns,n,\"4,5\",1,f16," + rest));
  }
}

TEST(BenchCases, AResultIsDenseInTheOrderOfTheInputsStrides) {
  const Case view = parse_cases(
                        "suite,name,lengths,strides,offset,axes,op,dtype\n"
                        R"(s,n,"2,3,4","-100,1,10",100,1,quantize(i8),f32)",
                        "")
                        .front();
  EXPECT_EQ(view.problem.transform.value().strides, (std::vector<i64>{12, 1, 3}));
  EXPECT_EQ(output_sizes(view.problem), (std::vector<i64>{24, 32})) << "with the scales";
}

TEST(BenchCases, RandomTransformsKeepTheirPromises) {
  for (const std::uint64_t seed : {1, 2, 3}) {
    std::set<std::string> computations;
    std::set<std::string> with_views;
    for (const Case& drawn : random_normalise_cases(seed)) {
      const Reduction reduction = checked(drawn.problem);
      const auto bytes = reduction.outputs * reduction.count * size_of(drawn.problem.type);
      EXPECT_GE(bytes, 1U << 24) << drawn.name;
      EXPECT_LE(bytes, 1U << 30) << drawn.name;
      EXPECT_GE(runs_of(drawn).bytes(), bytes) << drawn.name;
      computations.insert(text_of(reduction.computation));
      if (!drawn.problem.strides.empty()) with_views.insert(text_of(reduction.computation));
    }
    EXPECT_EQ(computations.size(), 10);
    EXPECT_EQ(with_views, computations);
  }
}

TEST(BenchCases, AFileMayBeTypedLooselyOrComeFromASpreadsheet) {
  for (const char* text :
       {"\xef\xbb\xbfSuite, Name, Lengths, Strides, Axes, Op, Dtype\r\n \r\n"
        "s, a b, \"4, 5\", , 1, \"min, max\", f16\r\n,,,,,,\r\n",
        "suite;name;lengths;axes;op;dtype\ns;a b;4,5;1;min,max;f16",
        "sep=;\r\n\"suite\";\"name\";lengths;axes;op;dtype;;\r\ns;\"a b\";4,5;1;min,max;f16;;\r\n",
        "suite\tname\toffset\tlengths\taxes\top\tdtype\rs\ta b\t\t4,5\t1\tmin,max\tf16\r",
        "My 5\" cases, by name; op\n\ndtype,op,axes,lengths,name,suite\n"
        "f16,\"min,max\",1,\"4,5\",a b,s\n",
        "suite,name,lengths,strides,offset,axes,op,dtype,device,floor_us\n"
        "s,a b,\"4,5\",,0,1,\"min,max\",f16,chip,1.5\n"}) {
    EXPECT_EQ(outcome_of_file(text), "s|a b|4,5||0|1|min,max|f16||") << text;
  }
}

TEST(BenchCases, ABadFileIsRefusedWithItsTrueCause) {
  const std::string header = "suite,name,lengths,axes,op,dtype";
  const std::map<std::string, std::string> messages{
      {header + ",stride\ns,n,4,0,sum,f32,2", "has the unknown column 'stride'; the columns are"},
      {"suite;name;length;axes;op;dtype\n", "has the unknown column 'length'"},
      {"suite,name,lengths,op,dtype\n", "file.csv lacks the column axes"},
      {header + ",Op\ns,n,4,0,sum,f32,max", "line 1 of file.csv names the column 'op' twice"},
      {header + ",\ns,n,4,0,sum,f32,2",
       "line 2 of file.csv has '2' in column 7, which has no name"},
      {header + "\n", "file.csv has no case below"},
      {"s,n,4,0,sum,f32\n" + header + "\nt,n,4,0,sum,f32", "line 1 of file.csv is above the names"},
      {"s,n,4,0,sum,f32\n", "no line of file.csv names its columns"},
      {"suite name lengths axes op dtype\n", "between commas, semicolons or tabs"},
      {"Title\r\n\r\n" + header + "\r\ns,n,4,0,sum\r\n", "line 4 of file.csv has 5 fields"},
      {header + "\ns,\"n,4,0,sum,f32\ns,m,4,0,sum,f32\n", "line 2 of file.csv has a double quote"},
      {std::string("\xff\xfes\0u\0", 6), "UTF-16"}};
  for (const auto& [text, message] : messages) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, message, outcome_of_file(text));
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
