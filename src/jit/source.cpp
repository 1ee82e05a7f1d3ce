#include "jit/source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/launch.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"
#include "jit/map_source.hpp"
#include "jit/templates.hpp"
#include "jit/user_source.hpp"
#include "plan/formula.hpp"

namespace dynreduce {
namespace {

std::string include_line(std::string_view path) {
  return fmt::format("#include \"kernel_templates/{}\"\n", path);
}

bool works_on_records(const Signature& signature) {
  return signature.variant.family == &states_family;
}

/// A kernel that works on records reads the states of the computation that a shard ran.
Formula own_formula(const Signature& signature, std::size_t number) {
  const Computation computation =
      works_on_records(signature) ? unfinished(signature.computation) : signature.computation;
  return formula_of(computation.operations[number], computation, signature.variant.wide,
                    signature.variant.quick_doubles);
}

std::string_view conversion_of(const Computation& computation, const OperationSpec& spec) {
  if (spec.rounds) return "nearest";
  return computation.reproducible && is_float(spec.output) ? "one_nan" : "usual";
}

/// The operation, and how its results are stored.
std::string result_text(const Signature& signature, const OperationSpec& spec) {
  if (signature.computation.unfinished) return "UnfinishedResult<Own>";
  const std::string type = works_on_records(signature)
                               ? fmt::format("states::Recorded<Own, {}>",
                                             record_of(spec, signature.computation).type.text())
                               : "Own";
  return fmt::format("Result<{}, {}, {}, Conversion::{}>", type, kernel_type(spec.output),
                     spec.indices ? kernel_type(spec.index_type) : "void",
                     conversion_of(signature.computation, spec));
}

/// Declares `Operation<number>::Type`, with the names that its formula is written in.
std::string operation_text(const Signature& signature, std::size_t number) {
  const OperationSpec& spec = signature.computation.operations[number];
  const Formula formula = own_formula(signature, number);
  std::string names;
  std::string type = formula.type.text();
  if (spec.user) {
    names = fmt::format("  using Element = {};\n  static constexpr bool omit_nan = {};\n",
                        kernel_type(spec.user->value), spec.user->omit_nan);
    type = user_operation_type(*spec.user, number, type);
  }
  if (signature.computation.notes_selection)
    type = fmt::format("segments::NotingSelection<{}>", type);
  if (spec.summand) {
    names =
        saved_arrays_source(signature.computation) +
        fmt::format("  static constexpr Summand summand = Summand::{};\n", name_of(*spec.summand));
  }
  constexpr std::array term_names{"plain", "magnitude", "square", "nonzero"};
  return fmt::format(
      "struct Operation{} {{\n"
      "  using Accumulator = {};\n"
      "  using Recorded = {};\n"
      "  static constexpr Term term = Term::{};\n{}"
      "  using Own = {};\n"
      "  using Type = {};\n"
      "}};\n",
      number, kernel_type(spec.accumulator), kernel_type(spec.recorded),
      term_names.at(static_cast<std::size_t>(row_of(spec.op).term)), names, type,
      result_text(signature, spec));
}

std::string results_text(std::size_t operations) {
  std::string text = fmt::format("Operation{}::Type", operations - 1);
  for (std::size_t number = operations - 1; number-- > 0;) {
    text = fmt::format("ResultPair<Operation{}::Type, {}>", number, text);
  }
  return text;
}

std::string arrays_text(const Signature& signature) {
  constexpr std::array reading_names{"contiguous", "constant", "gathered", "fixed"};
  std::string text;
  for (std::size_t i = 0; i < signature.computation.arrays(); ++i) {
    text +=
        fmt::format("{}Array<{}, Reading::{}>", i == 0 ? "" : ", ",
                    kernel_type(signature.computation.type_of_array(i)),
                    reading_names.at(static_cast<std::size_t>(signature.variant.readings.at(i))));
  }
  return text;
}

std::string_view bound_text(const Computation& computation) {
  if (computation.map) return "Config::Mapper::Bound";
  return computation.grouping == Grouping::segments ? "BindingsWithSegments<Config::Reducer::Bound>"
                                                    : "Config::Reducer::Bound";
}

/// Declares `geometry`: the argument, or in static mode a constant that the compiler folds.
std::string geometry_text(const Signature& signature) {
  if (signature.static_geometry.empty()) return "  const auto& geometry = arguments.geometry;\n";
  std::string words;
  for (const std::uint64_t word : signature.static_geometry) words += fmt::format("{}ULL,", word);
  return fmt::format(
      "  static constexpr union {{ u64 words[{}]; Kernel::Geometry fields; }} fixed{{{{{}}}}};\n"
      "  const auto& geometry = fixed.fields;\n",
      signature.static_geometry.size(), words);
}

constexpr std::string_view entry_format = R"(
// {signature}
namespace dynreduce::kernels {{
using Element = {element};
using Index = {index};
constexpr bool omit_nan = {omit_nan};
constexpr bool reproducible = {reproducible};
constexpr bool masked = {mask_array} != 0;
constexpr int weights_array = {weights_array};
using Weight = {weight};
constexpr bool omits_nan_weights = {omits_nan_weights};
{operations}struct Computation {{
  using Arrays = kernels::Arrays<{arrays}>;
  static constexpr int mask_array = {mask_array};
  static constexpr int weights_array = kernels::weights_array;
  static constexpr bool mask_is_inverted = {mask_is_inverted};
  using Index = kernels::Index;
  using Results = {results};
  static constexpr bool omit_nan = kernels::omit_nan;
  static constexpr int parameter_slots = {slots};
  static constexpr bool has_summands = {has_summands};
}};
{mapping}struct Config {{
  using Reducer = kernels::Reducer<Computation>;
{mapper}  static constexpr int loads = {loads};
  static constexpr int vector = {vector};
  static constexpr bool irregular = {irregular};
  static constexpr bool clustered = {clustered};
  static constexpr bool takes = {takes};
  static constexpr bool tracks_positions = {tracks_positions};
  static constexpr bool notes_selection = {notes_selection};
  using Stored = {stored};
}};
using Kernel = {kernel}<Config>;
using KernelArguments = Arguments<{bound}, Kernel::Geometry>;
static_assert(sizeof(KernelArguments) <= (DR_GPU ? {gpu_bytes} : {cpu_bytes}), "the host has no room for more");
static_assert(sizeof(Config::Reducer::State) == {state_bytes}, "the planner assumes this size");
}}  // namespace dynreduce::kernels

DR_KERNEL(dynreduce::kernels::KernelArguments) {{
  using namespace dynreduce::kernels;
{geometry}#if DR_GPU
  Kernel::run(arguments.bindings, geometry);
#else
  Kernel::run(arguments.bindings, geometry, task);
#endif
}}
)";

}  // namespace

std::string source_of(const Signature& whole) {
  const std::optional<MapSpec>& map = whole.computation.map;
  // What a Reducer is made from.
  Signature signature = whole;
  if (map) signature.computation = reducing_part(whole.computation);
  const Computation& computation = signature.computation;
  const Variant& variant = signature.variant;
  std::string includes = include_line("ops/reducer.h") + include_line("ops/finishes.h");
  std::string operations;
  std::string user_texts;
  for (std::size_t number = 0; number < computation.operations.size(); ++number) {
    const Formula formula = own_formula(signature, number);
    includes += include_line(formula.header);
    if (works_on_records(signature)) {
      includes += include_line(record_of(computation.operations[number], computation).header);
    }
    operations += operation_text(signature, number);
    if (computation.operations[number].user) user_texts += user_source(whole.computation, number);
  }
  if (computation.unfinished) includes += include_line("states/unfinished.h");
  if (map) includes += include_line(fmt::format("maps/{}", row_of(map->function).header));
  if (map && map->user) user_texts += user_source(whole.computation, map_number);
  includes += include_line(variant.family->header);
  using fmt::arg;
  std::string macros =
      variant.registers == 0 ? "" : fmt::format("#define DR_REGISTERS {}\n", variant.registers);
  if (variant.max_threads != Variant{}.max_threads) {
    macros +=
        fmt::format("#undef DR_MAX_THREADS\n#define DR_MAX_THREADS {}\n", variant.max_threads);
  }
  if (variant.has_narrow_geometry()) macros += "#define DR_NARROW_GEOMETRY\n";
  if (!signature.static_geometry.empty()) macros += "#define DR_STATIC 1\n";
  if (!user_texts.empty()) {
    includes += include_line("user/adapters.h");
    macros +=
        fmt::format("#define DR_USER_TEXT\n#define DR_REPRODUCIBLE {}\n", computation.reproducible);
  }

  return macros + with_templates(includes) + user_texts +
         fmt::format(
             entry_format, arg("signature", text_of(Signature{variant, whole.computation, ""})),
             arg("mapping", map ? mapping_source(whole.computation) : ""),
             arg("mapper", map ? "  using Mapper = kernels::Mapper<Reducer, Mapping>;\n" : ""),
             arg("bound", bound_text(whole.computation)),
             arg("stored", kernel_type(variant.stored.value_or(computation.input))),
             arg("notes_selection", computation.notes_selection), arg("takes", computation.takes),
             arg("tracks_positions", computation.tracks_positions()),
             arg("element", kernel_type(computation.input)),
             arg("index", variant.wide ? "u64" : "u32"), arg("omit_nan", computation.omit_nan),
             arg("reproducible", computation.reproducible), arg("operations", operations),
             arg("results", results_text(computation.operations.size())),
             arg("loads", variant.loads), arg("vector", variant.vector),
             arg("irregular", variant.irregular), arg("clustered", variant.clustered),
             arg("kernel", variant.family->kernel), arg("slots", computation.parameter_slots()),
             arg("gpu_bytes", max_argument_bytes), arg("cpu_bytes", max_cpu_argument_bytes),
             arg("arrays", arrays_text(signature)), arg("mask_array", computation.mask_array()),
             arg("mask_is_inverted",
                 std::ranges::count(computation.operands, Role::unless, &OperandSpec::role) > 0),
             arg("weights_array", computation.weights_array()),
             arg("weight", kernel_type(computation.type_of_array(computation.weights_array()))),
             arg("has_summands", computation.has_summands()),
             arg("omits_nan_weights", computation.omits_nan_factors),
             arg("state_bytes", works_on_records(signature) ? record_bytes(computation)
                                                            : state_bytes(computation, variant.wide,
                                                                          variant.quick_doubles)),
             arg("geometry", geometry_text(signature)));
}

}  // namespace dynreduce
