#include "jit/map_source.hpp"

#include <fmt/core.h>

#include "core/backward.hpp"
#include "core/transform.hpp"
#include "core/type_table.hpp"
#include "jit/user_source.hpp"

namespace dynreduce {
namespace {

constexpr std::string_view mapping_format = R"(struct Mapping {{
  using Real = {real};
  using Out = {out};
  static constexpr Conversion conversion = Conversion::{conversion};
  static constexpr bool reproducible = kernels::reproducible;
  using Arrays = kernels::Arrays<{arrays}>;
  using Statistics = kernels::Arrays<{statistics}>;
  static constexpr int mask_array = {mask};
  static constexpr int weight_array = {weight};
  static constexpr int bias_array = {bias};
  static constexpr u32 reduced_arrays = {reduced:#b};
  static constexpr u32 steady_arrays = {steady:#b};
  static constexpr u32 full_size_arrays = {full_size:#b};
  using Results = Computation::Results;
{saved}{code}  template <class Self>
  using Function = {function}<Self>;
}};
)";

std::string list_of_arrays(const std::vector<Type>& types) {
  std::string text;
  for (const Type type : types) {
    text += fmt::format("{}Array<{}, Reading::contiguous>", text.empty() ? "" : ", ",
                        kernel_type(type));
  }
  return text;
}

std::string_view conversion_of_map(const Computation& computation, const MapSpec& map) {
  if (row_of(map.function).quantizes) return "nearest";
  return computation.reproducible && is_float(map.output) ? "one_nan" : "usual";
}

/// A bit for each array.
unsigned arrays_that(bool (*holds)(const Computation&, std::size_t),
                     const Computation& computation) {
  unsigned bits = 0;
  for (std::size_t array = 0; array < computation.arrays(); ++array)
    bits |= holds(computation, array) ? 1U << array : 0;
  return bits;
}

}  // namespace

std::string saved_arrays_source(const Computation& computation) {
  const bool is_steady = computation.map && computation.map->has_steady_weight;
  return fmt::format("  using Saved = SavedArrays<{}, {}, {}, {}>;\n", saved_array(computation),
                     computation.array_named("mean"), computation.array_named("rstd"),
                     is_steady ? 0 : computation.array_named("weight"));
}

std::string mapping_source(const Computation& computation) {
  const MapSpec& map = computation.map.value();
  std::vector<Type> arrays;
  arrays.reserve(computation.arrays());
  for (std::size_t i = 0; i < computation.arrays(); ++i)
    arrays.push_back(computation.type_of_array(i));
  using fmt::arg;
  return fmt::format(
      mapping_format, arg("real", kernel_type(map.real)), arg("out", kernel_type(map.output)),
      arg("conversion", conversion_of_map(computation, map)), arg("arrays", list_of_arrays(arrays)),
      arg("statistics", list_of_arrays(map.statistics)), arg("mask", computation.mask_array()),
      arg("weight", computation.array_named("weight")),
      arg("bias", computation.array_named("bias")),
      arg("reduced", arrays_that(reduction_reads, computation)),
      arg("steady", arrays_that(is_steady, computation)),
      arg("full_size", arrays_that(is_full_size, computation)),
      arg("saved", computation.has_summands() ? saved_arrays_source(computation) : ""),
      arg("code",
          map.user ? fmt::format("  using Code = user::adapter{}::Code;\n", map_number) : ""),
      arg("function", row_of(map.function).kernel_name));
}

}  // namespace dynreduce
