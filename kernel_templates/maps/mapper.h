// All that a kernel knows of the map in a transform. A function knows nothing of layouts or
// devices:
//
//   template <class Mapping>
//   struct Centre {
//     using Real = typename Mapping::Real;
//     struct Factors { Real mean; };           // plain data, a multiple of 4 bytes
//     static Factors prepare(auto state, const auto& given);             // once for each reduction
//     static Real apply(Factors factors, const auto& arrays, const MapParameters& parameters);
//     template <int Number>
//     static Real statistic(auto state, const auto& given, const auto& origin);
//   };
//
// `arrays` has a value of the input and of each operand. A function may also name `left_out()`, the
// result where a mask is false. On the CPU a loop calls these for many lanes at once, so they must
// reduce to straight-line code. If each result is its `term(x, largest)` over the sum of all terms,
// a function may name that too, and the CPU then computes it only once.
#pragma once

#include "kernel_templates/ops/reducer.h"

namespace dynreduce::kernels {

/// A copy of the values, which no store can change.
struct MapParameters {
  u64 bits[sizeof(MapBuffers::parameters) / sizeof(u64)];
};

/// What finishing a state takes.
template <class Bound>
struct Given {
  const Bound& bound;
  Totals totals;

  [[nodiscard]] DR_FUNCTION Summary summary() const { return {totals.count, false, 0}; }
  /// The one number that a built-in function takes.
  template <class Number>
  [[nodiscard]] DR_FUNCTION Number setting() const {
    return platform::bit_cast<Number>(bound.map.parameters[0]);
  }
};

/// Where one reduction starts in each array, and how far apart its first elements lie in the input.
template <int Count>
struct Origin {
  i64 offsets[Count];
  i64 stride;
};

DR_FUNCTION constexpr int nth_set_bit(u32 bits, int n) {
  int place = 0;
  while ((bits >> place & 1) == 0 || n-- > 0) ++place;
  return place;
}

/// src/jit/map_source.cpp writes the Mapping.
template <class OwnReducer, class Mapping>
struct Mapper {
  using Reducer = OwnReducer;
  using State = typename Reducer::State;
  using Function = typename Mapping::template Function<Mapping>;
  using Factors = typename Function::Factors;
  using Out = typename Mapping::Out;
  static constexpr Conversion conversion = Mapping::conversion;
  /// If not, only statistics are written.
  static constexpr bool maps_elements = !requires { Function::has_no_map; };
  static constexpr bool has_user_text = requires { typename Mapping::Code; };

  /// Those that are read. The result is the next.
  static constexpr int arrays = Mapping::Arrays::count;
  template <int J>
  using ElementOf = typename Mapping::Arrays::template At<J>::Element;
  template <int J>
  using ValueOfArray = ValueOf<ElementOf<J>>;
  /// The input's.
  using Element = ElementOf<0>;
  using Values = PerArray<ValueOfArray, arrays>;
  static constexpr int mask_array = Mapping::mask_array;

  /// The Reducer reads only some of the arrays. This is the number that its array K has here.
  template <int K>
  static constexpr int reduced_array = nth_set_bit(Mapping::reduced_arrays, K);
  template <int J>
  static constexpr bool is_reduced = (Mapping::reduced_arrays >> J & 1) != 0;
  /// A bit for each array that has one value for each reduction, as a backward function's mean has.
  static constexpr u32 steady_arrays = Mapping::steady_arrays;
  /// And for each that is expected to be as large as the result, so that its elements are read
  /// once.
  static constexpr u32 full_size_arrays = Mapping::full_size_arrays;
  DR_FUNCTION static constexpr bool is_steady(int array) {
    return (steady_arrays >> array & 1) != 0;
  }
  DR_FUNCTION static constexpr bool is_full_size(int array) {
    return (full_size_arrays >> array & 1) != 0;
  }
  /// A bit for each full-size array that the Reducer reads.
  static constexpr u32 large_reduced_arrays = full_size_arrays & Mapping::reduced_arrays;
  /// Of one element of each array that only the map reads.
  template <int J = 0>
  DR_FUNCTION static constexpr int late_bytes() {
    if constexpr (J == arrays) {
      return 0;
    } else {
      return (is_reduced<J> || is_steady(J) ? 0 : sizeof(ElementOf<J>)) + late_bytes<J + 1>();
    }
  }

  struct Bound : Reducer::Bound {
    MapBuffers map;
  };

  DR_FUNCTION static MapParameters parameters_of(const Bound& bound) {
    return platform::bit_cast<MapParameters>(bound.map.parameters);
  }

  /// What the Reducer takes of one element.
  DR_FUNCTION static typename Reducer::Value reduced_value(const Values& values) {
    if constexpr (Reducer::arrays == 1) {
      return of_array<0>(values);
    } else {
      typename Reducer::Value own;
      each_array<Reducer::arrays>(
          [&]<int K>() DR_LAMBDA { of_array<K>(own) = of_array<reduced_array<K>>(values); });
      return own;
    }
  }

  /// The state that a first stage has left for the output with this number.
  DR_FUNCTION static State stored_state(const Bound& bound, u64 output) {
    return states_at(static_cast<typename Reducer::Results*>(nullptr), bound.destinations, output);
  }

  DR_FUNCTION static Factors prepare(State state, const Bound& bound, const Totals& totals) {
    return Function::prepare(state, Given<Bound>{bound, totals});
  }

  /// One element's result, before its conversion. A user's text sees only those that are present.
  DR_FUNCTION static auto apply(const Factors& factors, const Values& values,
                                const MapParameters& parameters, bool present) {
    const bool selected = mask_array == 0 || (of_array<mask_array>(values) == 0) ==
                                                 Reducer::Settings::mask_is_inverted;
    decltype(Function::apply(factors, values, parameters)) result = 0;
    if constexpr (requires { Function::left_out(); }) result = Function::left_out();
    if constexpr (has_user_text) {
      if (present & selected) result = Function::apply(factors, values, parameters);
      return result;
    } else {
      const auto mapped = Function::apply(factors, values, parameters);
      return selected ? mapped : result;
    }
  }

  DR_FUNCTION static bool wants_statistics(const Bound& bound) {
    u64 addresses = 0;
    DR_UNROLL for (int i = 0; i < Mapping::Statistics::count; ++i)
      addresses |= reinterpret_cast<u64>(bound.map.statistics[i]);
    return !maps_elements || addresses != 0;
  }

  /// Writes those that the caller wants, so many elements from their pointers.
  DR_FUNCTION static void write_statistics(State state, const Bound& bound, const Totals& totals,
                                           i64 place, const Origin<arrays>& origin) {
    each_array<Mapping::Statistics::count>([&]<int I>() DR_LAMBDA {
      using Stored = typename Mapping::Statistics::template At<I>::Element;
      constexpr Conversion how =
          Mapping::reproducible && !is_integer<Stored> ? Conversion::one_nan : Conversion::usual;
      auto* const values = static_cast<Stored*>(bound.map.statistics[I]);
      if (values == nullptr) return;
      values[place] = to_output<Stored, how>(
          Function::template statistic<I>(state, Given<Bound>{bound, totals}, origin));
    });
  }

 private:
  template <class Results>
  DR_FUNCTION static auto states_at(Results* /*type*/, const auto* to, u64 output) {
    return static_cast<const typename Results::State*>(to->values)[output];
  }
  template <class First, class Rest>
  DR_FUNCTION static auto states_at(ResultPair<First, Rest>* /*type*/, const auto* to, u64 output) {
    return typename ResultPair<First, Rest>::State{
        states_at(static_cast<First*>(nullptr), to, output),
        states_at(static_cast<Rest*>(nullptr), to + 1, output)};
  }
};

/// An array's value in the function's precision.
template <class Real, int J>
DR_FUNCTION Real real_of(const auto& arrays) {
  return static_cast<Real>(of_array<J>(arrays));
}

}  // namespace dynreduce::kernels
