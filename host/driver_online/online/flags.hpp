#pragma once

#include <array>
#include <string>
#include <string_view>

#include "host/driver_online/command_line.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {

inline constexpr std::string_view online_summary =
    "Reduces a tensor, times the reduction and checks the result. Lists use commas.\n"
    "Exit status: 0 success, 1 a wrong result or a failure of the device or compiler,\n"
    "2 bad usage or input.";

/// Breaks a list into lines of the help.
inline std::string in_lines(std::string text) {
  constexpr std::size_t width = 64;
  for (std::size_t start = 0; text.size() - start > width;) {
    start = text.rfind(' ', start + width);
    text[start++] = '\n';
  }
  return text;
}

inline std::string operations_help() {
  std::string text;
  for (const Op op : all_ops) {
    if (op <= Op::prod_nonzero) text += std::to_string(static_cast<int>(op)) + " ";
    text.append(name_of(op))
        .append(op == Op::sum ? " (default)" : "")
        .append(op == all_ops.back() ? "; " : ", ");
  }
  return in_lines(text + "several share one read");
}

inline const auto online_flags = std::to_array<FlagSpec>({
    {"init_method", "N", "Data: 0 ones, 1 integers -5..4 (default), else integers 1..4"},
    {"nrepeat", "N", "Timed runs (default 1)"},

    {"-D,--inLengths", "N,...", "Lengths of the input; required without --input"},
    {"-R,--toReduceDims,--reduceDims", "A,...", "Axes to reduce, or none (default: all)"},
    {"-O,--reduceOp", "OP,...", operations_help()},
    {"-C,--compType", "T", "Accumulator: 0 f16, 1 f32, 2 i32, 3 i8, 5 bf16, 6 f64, 9 i64"},
    {"-W,--outType", "N", "Output of f16 input: 0 f16, else f32"},
    {"-N,--nanOpt", "0|1", "0: min, max and absmax omit NaN; 1: propagate it"},
    {"-I,--indicesOpt", "0|1", "min, max and absmax also return indices"},
    {"-S,--scales", "ALPHA,BETA", "out = alpha * result + beta * out (default 1,0)"},
    {"--half", "", "f16 input"},
    {"--double", "", "f64 input"},
    {"--bf16", "", "bf16 input"},
    {"--int8", "", "i8 input and output"},
    {"-v,--verify", "0|1", "Check against a plain reference on the host"},
    {"-o,--dumpout", "0|1", "Write raw dump_*.bin files to the current directory"},
    {"-l,--log", "0|1", "With -v 1, print the input and both outputs"},

    {"--backend", "hip|cuda|cpu", "Default: the first of these with a device"},
    {"--device", "N", "Which device of the back end (default 0)"},
    {"--dtype", "T", in_lines("Input type (default f32, or the file's): " + names_of(all_types))},
    {"--out-dtype", "T", "Output type"},
    {"--index-dtype", "i64|i32", "Type of the indices (default i64)"},
    {"--input", "X.npy", "Data, type and lengths from a NumPy file"},
    {"--strides", "S,...", "With -D: a view of the flat data, in elements"},
    {"--offset", "N", "With --strides: the element at which the view starts"},
    {"--where", "M.npy", "A mask of bool; elements where it is false are left out"},
    {"--weights", "W.npy", "Weights for sum, mean, var and std"},
    {"--weights-dtype", "T", "Type of the weights (default: the file's)"},
    {"--output", "Y.npy", "Write the results; one for each operation"},
    {"--output-indices", "I.npy", "Write the indices; one for each min, max and absmax"},
    {"--nan", "propagate|omit", "What a NaN does (default propagate)"},
    {"--ties", "first|last", "Which of equal extremes gives the index (default first)"},
    {"--correction", "C", "var and std divide by n - C (default 0)"},
    {"--reproducible", "", "Make the bits depend on the reduced values alone"},
    {"--static", "", "Compile the lengths and strides into the kernels"},
    {"--explain", "", "Show the plan and why each other solver lost; run nothing"},
    {"--emit", "DIR", "Write the kernels and launches.json; run nothing"},
    {"--arch", "A", "Target of --explain or --emit: gfx942, sm_90, x86-64-v3, ..."},
    {"--json", "", "Print one JSON object"},
});

}  // namespace dynreduce::driver
