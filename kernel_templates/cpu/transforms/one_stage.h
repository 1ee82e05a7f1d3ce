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
#include "kernel_templates/cpu/transforms/guesses.h"
#include "kernel_templates/cpu/transforms/term_rows.h"

namespace dynreduce::kernels::cpu {

/// Reducing<Config> is a SpanKernel, whose geometry has one split.
template <class Config, template <class> class Reducing, bool OfRows = false>
class OneStage {
 public:
  using Mapper = typename Config::Mapper;
  using Reducer = typename Config::Reducer;
  using Bound = typename Mapper::Bound;
  struct Geometry {
    GeometryOf<Reducer> spans;
    SpanMapGeometry<Mapper> map;
  };

  DR_FUNCTION static void run(const Bound& bound, const Geometry& geometry, u32 task) {
    bool by_terms = false;
    if constexpr (may_keep_terms) by_terms = TermRows<Mapper>::serves(geometry.map);
    // Rows that keep their terms need states only for statistics.
    if (!by_terms || Mapper::wants_statistics(bound))
      reduce_and_map(bound, geometry, task, by_terms ? 0 : geometry.map.walks.shape.items);
    if constexpr (may_keep_terms) {
      if (!by_terms) return;
      Checkpoints checkpoints;
      each_span(geometry.spans, task, [&](i64 first, i64 rows) DR_LAMBDA {
        TermRows<Mapper>::map(bound, geometry.map, first, rows, checkpoints);
      });
    }
  }

 private:
  static constexpr bool may_keep_terms =
      OfRows && Mapper::arrays == 1 && requires { Mapper::Function::term(0.0F, 0.0F); };

  DR_SHARED static void reduce_and_map(const Bound& bound, const Geometry& geometry, u32 task,
                                       i64 items) {
    SpanMap<Mapper> map(bound, geometry.map);
    each_reduced_span<Config, Reducing>(
        bound, geometry.spans, task, 0,
        [&](States<typename Mapper::State> states, i64 first, i64 outputs)
            DR_LAMBDA { map.finish(states, first, outputs, 0, items); });
  }
};

template <class Config>
using MappedColumns = OneStage<Config, Columns>;
template <class Config>
using MappedRows = OneStage<Config, Rows, true>;
template <class Config>
using MappedShortRows = OneStage<Config, ShortRows>;
template <class Config>
using MappedGeneral = OneStage<Config, General>;

}  // namespace dynreduce::kernels::cpu
