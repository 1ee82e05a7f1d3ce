// Makes the MapRoutines of any function in kernel_templates/maps.
#pragma once

#include "general_path/loops/finishing.hpp"
#include "kernel_templates/maps/mapper.h"

namespace dynreduce::kernels::loops {

/// Op is the reduction's operation. A function always has its weight and its bias: where the caller
/// gives none, their slots hold numbers that change no bit.
template <class RealType, bool Reproducible, class Op = void, class Element = RealType>
struct MappingOf {
  using Real = RealType;
  static constexpr bool reproducible = Reproducible;
  /// The second stands for the targets of cross_entropy.
  using Arrays =
      kernels::Arrays<Array<Element, Reading::contiguous>, Array<i64, Reading::contiguous>>;
  static constexpr int weight_array = weights_slot;
  static constexpr int bias_array = bias_slot;
  struct Results {
    using Operation = Op;
  };
};

template <class Input, class Real>
struct SlotValues {
  template <int J>
  using Of = If<J == 0, Input, Real>;
  using All = PerArray<Of, slot_count>;

  DR_FUNCTION static All at(const void* const (&lines)[slot_count], i64 place) {
    All all;
    each_array<slot_count>(
        [&]<int J>() DR_LAMBDA { of_array<J>(all) = static_cast<const Of<J>*>(lines[J])[place]; });
    return all;
  }
};

template <class Function, class Input>
DR_FUNCTION auto mapped(Lanes factors, i64 lane, const Line& line, i64 place) {
  using Real = typename Function::Real;
  Real left_out = 0;
  if constexpr (requires { Function::left_out(); }) left_out = Function::left_out();
  const Real result = Function::apply(states_in<typename Function::Factors>(factors).get(lane),
                                      SlotValues<Input, Real>::at(line.values, place), {});
  return line.present[place] != 0 ? result : left_out;
}

template <class Function, class Input>
DR_VECTORS void map_in_vectors(Lanes factors, const Line& given, int blocks, bool folds,
                               void* results) {
  const Line line = given;
  DR_ROLLED for (i64 first = 0; first < blocks * lanes_in_block; first += lanes_in_block) {
    const i64 lane = folds ? 0 : first;
    DR_EACH_LANE
    for (i64 i = 0; i < lanes_in_block; ++i) {
      static_cast<typename Function::Real*>(results)[first + i] =
          mapped<Function, Input>(factors, lane + i, line, first + i);
    }
  }
}

template <class Function, class Input>
void map_one_by_one(Lanes factors, const Line& line, int blocks, bool folds, void* results) {
  DR_ROLLED for (i64 i = 0; i < blocks * lanes_in_block; ++i) {
    static_cast<typename Function::Real*>(results)[i] =
        mapped<Function, Input>(factors, folds ? 0 : i, line, i);
  }
}

template <class Function, bool Reproducible, class Input = typename Function::Real>
auto applying(const Subject& subject) {
  if constexpr (Reproducible || is_integer<Input>) {
    return &map_one_by_one<Function, Input>;
  } else {
    return DR_QUICKEST(subject.has_avx2, (map_in_vectors<Function, Input>),
                       (map_one_by_one<Function, Input>));
  }
}

struct MapBound {
  MapBuffers map;

  DR_FUNCTION explicit MapBound(const Reduced& reduced)
      : map{{reduced.logits, reduced.targets}, {reduced.setting}, {}} {}
};

/// `Source::state_at(reduced, i)` gives what the function takes as the state of a reduction.
template <class Function, class Source>
void prepare_factors(const Reduced& reduced, Lanes factors, int first, int copies) {
  static_assert(sizeof(typename Function::Factors) <= most_factor_bytes);
  const MapBound bound(reduced);
  DR_ROLLED for (int i = 0; i < reduced.count; ++i) {
    const auto own = Function::prepare(Source::state_at(reduced, i),
                                       Given<MapBound>{bound, {reduced.elements, 0}});
    DR_ROLLED for (int copy = 0; copy < copies; ++copy)
      states_in<typename Function::Factors>(factors).set(first + i + copy, own);
  }
}

template <class Function, class Source, int Statistics>
void write_statistic(const Reduced& reduced, int number, const Target& target) {
  const MapBound bound(reduced);
  each_array<Statistics>([&]<int Number>() DR_LAMBDA {
    if (number != Number) return;
    write_each(reduced.count, target, [&](int i) DR_LAMBDA {
      return Function::template statistic<Number>(Source::state_at(reduced, i),
                                                  Given<MapBound>{bound, {reduced.elements, 0}},
                                                  Origin<2>{{i, i}, 0});
    });
  });
}

template <class State>
struct PlainSource {
  DR_FUNCTION static State state_at(const Reduced& reduced, int i) {
    return static_cast<const State*>(reduced.states[0])[i];
  }
};

template <class Function, class Source, int Statistics = 1>
MapRoutines map_of(decltype(MapRoutines::apply) apply) {
  return {prepare_factors<Function, Source>, apply, write_statistic<Function, Source, Statistics>};
}

}  // namespace dynreduce::kernels::loops
