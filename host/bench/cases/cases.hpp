// The problems to measure.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dynreduce/problem.hpp"
#include "host/bench/cases/operands.hpp"
#include "host/bench/cases/ragged.hpp"
#include "host/bench/csv.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

struct Case {
  std::string suite;
  std::string name;
  Problem problem;
  /// In elements, from an aligned address to the element whose indices are all zero.
  i64 offset = 0;
  /// What the problem's segments or list were made from.
  Raggedness raggedness{};
};

/// The columns are suite, name, lengths, axes, op and dtype, and for views strides and offset, and
/// operands. Beside the first eight, others are ignored, so a file of results is a case file too.
std::vector<Case> parse_cases(std::string_view text, std::string_view origin);

/// Those columns.
Row row_of(const Case& bench_case);

/// The suite "random": 100 shapes of 16 MB to 1 GB, the same on every machine.
std::vector<Case> random_cases(std::uint64_t seed);

/// The suite "medium": the same with 0.5 to 200 MB.
std::vector<Case> medium_cases(std::uint64_t seed);

/// The suite "random-paired": 60 shapes like those of "random", with operands like those of the
/// suite "paired".
std::vector<Case> random_paired_cases(std::uint64_t seed);

/// The suite "random-normalise": 60 such shapes, with transforms like those of "normalise".
std::vector<Case> random_normalise_cases(std::uint64_t seed);

/// The suite "random-ragged": 30 mixes of segments, about half of them flat, in inputs of those
/// sizes.
std::vector<Case> random_ragged_cases(std::uint64_t seed);

/// The suite "calibration": about 1,400 shapes of 32 KB to 0.5 GB, with and without operands,
/// and transforms. It is measured only where it is named.
std::vector<Case> calibration_cases(std::uint64_t seed);

struct Selection {
  /// By default the built-in cases and the random suites.
  std::string file;
  std::vector<std::string> suites;
  /// Shell patterns.
  std::vector<std::string> names;
  std::uint64_t seed = 1;
  /// Such as "min,max", in place of each case's own.
  std::string operations;
  /// Leaves out the cases whose operations have no such mode.
  bool reproducible = false;
  /// Multiplies the elements, and with them the segments or a list's arrays. Above 1, it leaves out
  /// the cases that have neither.
  i64 scale = 1;
};

/// At least one case, and only valid ones.
std::vector<Case> selected_cases(const Selection& selection);

/// In bytes from the aligned address: where each operand starts, then any offsets and `take`, and
/// then where the last array ends.
std::vector<i64> operand_starts(const Case& bench_case);

inline i64 storage_bytes(const Case& bench_case) { return operand_starts(bench_case).back(); }

/// The bytes of each output: an operation's values, or a transform's result. Of the statistics,
/// only the scale of quantize is written, since its result means nothing without that.
std::vector<i64> output_sizes(const Problem& problem);

}  // namespace dynreduce::bench
