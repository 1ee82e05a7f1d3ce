// A transform in one launch. A span is reduced as in a plain reduction, and mapped while it is
// still in the cache.
//
// 24 rows of 1,000 elements, in spans of 8 rows:
//
//   reduce rows 0-7   map rows 0-7   reduce rows 8-15   map rows 8-15   and so on
#pragma once

#include "kernel_templates/cpu/columns.h"
#include "kernel_templates/cpu/general.h"
#include "kernel_templates/cpu/rows.h"
#include "kernel_templates/cpu/short_rows.h"
#include "kernel_templates/cpu/transforms/span_map.h"

namespace dynreduce::kernels::cpu {

/// Reducing is a SpanKernel, whose geometry has one split.
template <class Mapper, class Reducing>
struct OneStage {
  struct Geometry {
    typename Reducing::Geometry spans;
    SpanMapGeometry<Mapper> map;
  };

  DR_FUNCTION static void run(const typename Mapper::Bound& bound, const Geometry& geometry,
                              u32 task) {
    SpanMap<Mapper> map(bound, geometry.map);
    const auto items = static_cast<i64>(geometry.map.walks.shape.items);
    Reducing::reduce_spans(bound, geometry.spans, task, 0,
                           [&](States<typename Mapper::State> states, i64 first, i64 outputs)
                               DR_LAMBDA { map.finish(states, first, outputs, 0, items); });
  }
};

template <class Config>
using MappedColumns = OneStage<typename Config::Mapper, Columns<Config>>;
template <class Config>
using MappedRows = OneStage<typename Config::Mapper, Rows<Config>>;
template <class Config>
using MappedShortRows = OneStage<typename Config::Mapper, ShortRows<Config>>;
template <class Config>
using MappedGeneral = OneStage<typename Config::Mapper, General<Config>>;

}  // namespace dynreduce::kernels::cpu
