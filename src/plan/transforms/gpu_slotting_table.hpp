// The solvers of transforms in one launch: one for each way to cut slots.
#pragma once

#include <algorithm>
#include <array>

#include "plan/gpu/request.hpp"
#include "plan/transforms/gpu_slotting.hpp"

namespace dynreduce::transforms {

inline constexpr std::string_view one_stage_header = "gpu/transforms/one_stage.h";
inline constexpr Family transform_rows{"transform-rows", one_stage_header, "gpu::TransformAlong"};
inline constexpr Family transform_narrow_rows{"transform-narrow-rows", one_stage_header,
                                              "gpu::TransformAlong"};
inline constexpr std::string_view short_header = "gpu/transforms/short_rows.h";
inline constexpr Family transform_short_rows{"transform-short-rows", short_header,
                                             "gpu::TransformShortRows"};
inline constexpr Family transform_short_general{.name = "transform-short-general",
                                                .header = short_header,
                                                .kernel = "gpu::TransformShortRows",
                                                .fixed_loads = 4,
                                                .fixed_load_bytes = gpu::slot_bytes};
inline constexpr Family transform_columns{"transform-columns", one_stage_header,
                                          "gpu::TransformAcross"};
inline constexpr Family transform_general{"transform-general", one_stage_header,
                                          "gpu::TransformAlong"};

struct SlottingRow {
  Slotting slotting;
  std::string_view name;
  const Family* family;
  Corrections TransformTuning::* corrections;
  /// Of its variants: rising, and then zeros.
  std::array<int, 6> loads;
  std::string_view refusal;
};

inline constexpr std::array<SlottingRow, 7> slotting_table{
    {{Slotting::rows,
      "rows",
      &transform_rows,
      &TransformTuning::rows,
      {2, 4, 6, 8, 12, 16},
      "the innermost axis is not reduced, or not whole, aligned slots"},
     {Slotting::narrow_rows,
      "narrow-rows",
      &transform_narrow_rows,
      &TransformTuning::narrow_rows,
      {8},
      "the innermost axis is not reduced, or not whole, aligned slots of 4 elements"},
     {Slotting::irregular_rows,
      "odd-rows",
      &transform_rows,
      &TransformTuning::odd_rows,
      {4, 8, 12},
      "the reduced axes are not one contiguous run"},
     {Slotting::short_rows,
      "short-rows",
      &transform_short_rows,
      &TransformTuning::short_rows,
      {4, 6},
      "the rows are not whole slots that follow each other"},
     {Slotting::short_singles,
      "short-general",
      &transform_short_general,
      &TransformTuning::short_general,
      {8, 16},
      "the reductions do not fill a stretch of memory"},
     {Slotting::columns,
      "columns",
      &transform_columns,
      &TransformTuning::columns,
      {8},
      "the innermost axis is not kept, or not whole, aligned slots"},
     {Slotting::single,
      "general",
      &transform_general,
      &TransformTuning::general,
      {4, 8, 16, 32},
      ""}}};

inline const SlottingRow& slotting_row(Slotting slotting) {
  return *std::ranges::find(slotting_table, slotting, &SlottingRow::slotting);
}

}  // namespace dynreduce::transforms
