#pragma once

#include <array>
#include <string_view>

#include "host/driver_online/command_line.hpp"

namespace dynreduce::driver {

inline constexpr std::string_view online_summary =
    "Reduces a tensor, times the reduction and checks the result. Lists use commas.\n"
    "Exit status: 0 success, 1 a wrong result or a failure of the device or compiler,\n"
    "2 bad usage or input.";

inline constexpr auto online_flags = std::to_array<FlagSpec>({
    {"init_method", "N", "Data: 0 ones, 1 integers -5..4 (default), else integers 1..4"},
    {"nrepeat", "N", "Timed runs (default 1)"},

    {"-D,--inLengths", "N,...", "Lengths of the input; required without --input"},
    {"-R,--toReduceDims,--reduceDims", "A,...", "Axes to reduce, or none (default: all)"},
    {"-O,--reduceOp", "OP,...",
     "0 sum (default), 1 prod, 2 min, 3 max, 4 absmax, 5 mean, 6 norm1,\n"
     "7 norm2, 8 prod_nonzero, argmin, argmax, sumsq, logsum, logsumexp,\n"
     "var, std, all, any, count_nonzero; several share one read"},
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
    {"--dtype", "T",
     "Input type (default f32, or the file's): f16, bf16, f32, f64,\n"
     "f8e4m3, f8e5m2, i8, i16, i32, i64, u8, u16, u32, u64, bool"},
    {"--out-dtype", "T", "Output type"},
    {"--index-dtype", "i64|i32", "Type of the indices (default i64)"},
    {"--input", "X.npy", "Data, type and lengths from a NumPy file"},
    {"--strides", "S,...", "With -D: a view of the flat data, in elements"},
    {"--offset", "N", "With --strides: the element at which the view starts"},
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
