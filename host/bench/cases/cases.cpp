#include "host/bench/cases/cases.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "host/bench/cases/csv_reader.hpp"
#include "host/bench/cases/transforms.hpp"
#include "host/bench/embedded.hpp"
#include "host/bench/timing/runs.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

constexpr std::array<std::string_view, 9> case_columns{
    "suite", "name", "lengths", "strides", "offset", "axes", "op", "dtype", "operands"};

bool is_optional(std::string_view column) {
  return column == "strides" || column == "offset" || column == "operands";
}

/// A misspelt column that went unnoticed would measure another case than the one that was meant.
/// So others, such as remarks or results, may stand only where none of ours is missing, or where
/// that is operands and none of them looks like it.
void check_columns(const std::vector<std::string>& columns, std::string_view origin) {
  const auto has = [&](std::string_view column) { return std::ranges::count(columns, column) > 0; };
  const auto looks_like_operands = [](const std::string& column) {
    return column.starts_with("oper");
  };
  if (std::ranges::all_of(std::span(case_columns).first(case_columns.size() - 1), has) &&
      (has("operands") || std::ranges::none_of(columns, looks_like_operands)))
    return;
  for (const std::string& column : columns) {
    if (std::ranges::count(case_columns, column) == 0) {
      refuse(
          "{} has the unknown column '{}'; the columns are {}, and others may stand only beside "
          "all of those",
          origin, column, joined(case_columns, ", "));
    }
  }
  for (const std::string_view column : case_columns) {
    if (!has(column) && !is_optional(column)) refuse("{} lacks the column {}", origin, column);
  }
}

template <class Integer>
std::vector<Integer> whole_numbers(const Row& row, std::string_view column) {
  std::vector<Integer> values;
  for (const std::string_view text : split(row[column], ',')) {
    values.push_back(whole_number<Integer>(text, column));
  }
  return values;
}

Case case_of(const Row& row) {
  for (const std::string_view column : case_columns) {
    if (row[column].empty() && !is_optional(column)) {
      refuse("the column {} is missing or empty", column);
    }
  }
  // Built apart: g++ 12 destroys a member in nested braces twice if a later one throws.
  Problem problem{.type = type_named(row["dtype"]),
                  .lengths = whole_numbers<i64>(row, "lengths"),
                  .strides = whole_numbers<i64>(row, "strides"),
                  .axes = whole_numbers<int>(row, "axes")};
  if (names_transform(row["op"])) {
    set_transform(problem, row["op"]);
  } else {
    problem.operations = operations_named(row["op"]);
  }
  std::string operands(row["operands"]);
  Raggedness raggedness = take_raggedness(operands);
  problem.operands = operands_named(operands);
  want_parameter_gradients(problem);
  make_ragged(problem, raggedness);
  Case parsed{.suite = std::string(row["suite"]),
              .name = std::string(row["name"]),
              .problem = std::move(problem),
              .offset = row["offset"].empty() ? 0 : whole_number<i64>(row["offset"], "offset"),
              .raggedness = std::move(raggedness)};
  checked(parsed.problem);
  const Reduction reduction = checked(plain_problem(parsed.problem));
  const Footprint& input = reduction.input;
  if (parsed.problem.transform &&
      !std::ranges::equal(reduction.axes, parsed.problem.lengths, {}, &LogicalAxis::length)) {
    refuse("the operands of a transform must not be larger than the input along any axis");
  }
  if (input.empty) refuse("the input is empty, so there is nothing to measure");
  if (parsed.offset < -input.lowest || parsed.offset > max_elements) {
    refuse("the offset is {}; this view needs one from {} to {}", parsed.offset, -input.lowest,
           max_elements);
  }
  runs_of(parsed);
  return parsed;
}

std::string case_file_text(const std::string& path) {
  std::ifstream file(path);
  std::ostringstream text;
  if (!(text << file.rdbuf())) refuse("the case file {} is missing, unreadable or empty", path);
  return text.str();
}

std::vector<Case> cases_of_suites(const Selection& selection) {
  const auto wanted = [&](const std::string& suite) {
    return std::ranges::count(selection.suites, suite) > 0;
  };
  std::vector<Case> cases = selection.file.empty()
                                ? parse_cases(builtin_cases_text, "the built-in cases")
                                : parse_cases(case_file_text(selection.file), selection.file);
  if (selection.file.empty()) {
    std::ranges::move(random_cases(selection.seed), back_inserter(cases));
    std::ranges::move(medium_cases(selection.seed), back_inserter(cases));
    std::ranges::move(random_paired_cases(selection.seed), back_inserter(cases));
    std::ranges::move(random_normalise_cases(selection.seed), back_inserter(cases));
    std::ranges::move(random_ragged_cases(selection.seed), back_inserter(cases));
    if (wanted("calibration"))
      std::ranges::move(calibration_cases(selection.seed), back_inserter(cases));
  }
  std::set<std::string> known;
  for (const Case& listed : cases) known.insert(listed.suite);
  for (const std::string& suite : selection.suites) {
    if (!known.contains(suite))
      refuse("there is no suite '{}'; there are: {}", suite, joined(known));
  }
  if (!selection.suites.empty()) {
    std::erase_if(cases, [&](const Case& listed) { return !wanted(listed.suite); });
  }
  return cases;
}

bool matches_any(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

void scale_up(Case& listed, i64 scale) {
  Problem problem = plain_problem(listed.problem);
  if (!problem.strides.empty() || !problem.operands.empty())
    refuse("--scale takes no views and no operands, which the case {} has", listed.name);
  const int axis = problem.axes.list().value().at(0);
  problem.lengths.at(axis < 0 ? problem.lengths.size() + axis : axis) *= scale;
  std::vector<i64>& lengths = listed.raggedness.list_lengths;
  const std::vector<i64> once = lengths;
  for (i64 i = 1; i < scale; ++i) lengths.insert(lengths.end(), once.begin(), once.end());
  make_ragged(problem, listed.raggedness);
  listed.problem = std::move(problem);
}

}  // namespace

std::vector<Case> parse_cases(std::string_view text, std::string_view origin) {
  const Table table = parse_csv(text, case_columns, origin);
  check_columns(table.columns, origin);
  if (table.rows.empty()) refuse("{} has no case below the names of its columns", origin);
  std::vector<Case> cases;
  for (const Row& row : table.rows) {
    try {
      cases.push_back(case_of(row));
    } catch (const Error& error) {
      refuse("case {} ('{}') of {}: {}", cases.size() + 1, row["name"], origin, error.what());
    }
  }
  return cases;
}

Row row_of(const Case& bench_case) {
  const Problem problem = plain_problem(bench_case.problem);
  std::vector operands{text_of(problem.operands), text_of(bench_case.raggedness)};
  std::erase(operands, "");
  return Row()
      .add("suite", bench_case.suite)
      .add("name", bench_case.name)
      .add("lengths", joined(problem.lengths))
      .add("strides", joined(problem.strides))
      .add("offset", bench_case.offset)
      .add("axes", joined(problem.axes.list().value()))
      .add("op", problem.transform ? transform_text(problem) : text_of(problem.operations))
      .add("dtype", name_of(problem.type))
      .add("operands", joined(operands, " "));
}

std::vector<Case> selected_cases(const Selection& selection) {
  const std::vector<Operation> replacement = operations_named(selection.operations);
  std::string reason;
  std::vector<Case> cases;
  for (Case& listed : cases_of_suites(selection)) {
    if (!selection.names.empty() && !matches_any(selection.names, listed.name)) continue;
    if (!replacement.empty() && (!listed.problem.operands.empty() || listed.problem.transform)) {
      if (reason.empty()) reason = "--ops leaves out the cases with operands, and transforms";
      continue;
    }
    if (selection.scale > 1 && !listed.raggedness.is_used()) {
      if (reason.empty()) reason = "--scale leaves out the cases without segments or a list";
      continue;
    }
    if (selection.scale > 1) scale_up(listed, selection.scale);
    if (!replacement.empty()) listed.problem.operations = replacement;
    checked(listed.problem);
    try {
      listed.problem.reproducible = selection.reproducible;
      checked(listed.problem);
      cases.push_back(std::move(listed));
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  if (cases.empty())
    refuse("no case is left to measure: {}",
           reason.empty() ? "the suites have no case of such a name" : reason);
  return cases;
}

std::vector<i64> operand_starts(const Case& bench_case) {
  const Reduction reduction = checked(plain_problem(bench_case.problem));
  const auto element_bytes = [&](std::size_t array) {
    return static_cast<i64>(size_of(reduction.computation.type_of_array(array)));
  };
  std::vector<i64> starts{(bench_case.offset + reduction.input.highest + 1) * element_bytes(0)};
  const auto append = [&](i64 bytes) {
    // As an allocator would place it.
    starts.back() = round_up(starts.back(), 512);
    starts.push_back(starts.back() + bytes);
  };
  for (const Footprint& operand : reduction.operands)
    append(operand.extent() * element_bytes(starts.size()));
  if (const std::optional<Segments>& segments = bench_case.problem.segments) {
    for (const std::optional<Positions>& positions : {segments->offsets, segments->take}) {
      if (positions) append(positions->length * static_cast<i64>(size_of(positions->type)));
    }
  }
  return starts;
}

std::vector<i64> output_sizes(const Problem& problem) {
  const Reduction reduction = checked(problem);
  std::vector<i64> sizes(problem.operations.size(), reduction.outputs);
  if (const std::optional<Transform>& transform = problem.transform) {
    sizes.assign(transform->function == Function::quantize ? 2 : 1, reduction.outputs);
    if (row_of(transform->function).maps_elements) sizes.front() *= reduction.count;
    for (const ParameterGradient& gradient : reduction.parameter_gradients)
      sizes.push_back(gradient.place.extent());
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] *= static_cast<i64>(size_of(output_type(problem, i)));
  }
  return sizes;
}

}  // namespace dynreduce::bench
