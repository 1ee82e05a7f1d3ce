// Extremes, their indices, and quantize.
#include "kernel_templates/states/extremes.h"
#include "general_path/loops/mapping.hpp"
#include "kernel_templates/maps/quantize.h"

namespace dynreduce::kernels::loops {
namespace {

/// A batch is searched with positions of 32 bits, and only each lane's winner gets all 64.
template <class Rule>
DR_SHARED void add_located(decltype(Accumulation::add) search, Lanes lanes, int first,
                           const Batch& batch) {
  using Wide = LocatedExtreme<Rule, u64>;
  using Narrow = LocatedExtreme<Rule, u32>;
  alignas(64) std::byte bytes[longest_line_across * sizeof(typename Narrow::State)];
  const Lanes winners{bytes, lanes_in_block * (batch.folds ? 1 : batch.blocks)};
  clear_lanes<Narrow>(winners);
  search(winners, 0, batch);
  const auto states = states_in<typename Wide::State>(lanes);
  DR_ROLLED for (i64 i = 0; i < winners.pitch; ++i) {
    const auto [key, own] = states_in<typename Narrow::State>(winners).get(i);
    const u64 position = own == Narrow::nowhere ? Wide::nowhere : batch.position - own_origin + own;
    states.set(first + i, Wide::merge(states.get(first + i), {key, position}));
  }
}

template <class Rule, auto Search>
void add_located_by(Lanes lanes, int first, const Batch& batch) {
  add_located<Rule>(Search, lanes, first, batch);
}

/// Narrow integers were loaded as wider ones, whose extreme of no element is beyond their range.
template <Seek What, class Key>
DR_FUNCTION auto within_range(Key key, const TypeRow& input) {
  if constexpr (is_signed<Key> && What != Seek::largest_magnitude) {
    const auto most = static_cast<i64>((u64{1} << input.exact_bits) - 1);
    const i64 least = input.kind == NumberKind::signed_integer ? -most - 1 : 0;
    return smaller(larger<i64>(key, least), most);
  } else {
    return key;
  }
}

template <class Op, Seek What>
void finish_extremes(const void* states, int count, const Ending& ending, const Target& target) {
  const TypeRow& input = row_of(ending.input);
  write_each(count, target, [&](int i) DR_LAMBDA {
    const auto result = finished<Op>(states, i, ending);
    if constexpr (requires { result.index; }) {
      return within_range<What>(result.value, input);
    } else {
      return within_range<What>(result, input);
    }
  });
}

template <class Op>
void finish_indices(const void* states, int count, const Ending& ending, const Target& target) {
  write_each(count, target, [&](int i) DR_LAMBDA {
    const auto index = static_cast<i64>(finished<Op>(states, i, ending).index);
    return index < 0 ? index : ending.first_index + index;
  });
}

template <class Op, Seek What>
constexpr Finishers located_finishers{finish_extremes<Op, What>, finish_indices<Op>};

template <class Own, class Rule, Seek What>
RecordRoutines extreme_records() {
  using Value = typename Rule::Value;
  using Key = If < !is_integer<Value>, double,
        If < What == Seek::largest_magnitude || is_same<Value, u64>, u64, i64 >>
      ;
  // Only the making of a record depends on the input's type.
  using Record = states::ExtremeRecord<Order<Key, What, Rule::omits_nan, true, true>, Key>;
  return {clear_record<Record>, record_from<Own, states::ExtremeRecord<Rule, Key>>,
          merge_records<Record>, located_finishers<states::WithIndex<Record>, What>};
}

template <class Rule, Seek What>
Routines located_extreme(Routines routines) {
  using Op = LocatedExtreme<Rule, u64>;
  routines.finish = located_finishers<Op, What>;
  routines.record = extreme_records<Op, Rule, What>();
  return routines;
}

template <class Rule, Seek What>
Routines plain_extreme(Routines routines) {
  using Op = Extreme<Rule>;
  routines.finish = {finish_extremes<Op, What>, nullptr};
  routines.record = extreme_records<Op, Rule, What>();
  return routines;
}

template <class Rule, class Value, bool Whole = false>
using Unlocated = Singles<Extreme<Rule>, Value, Whole>;

/// Every rule allows for a mask, which also covers empty segments and omitted NaNs.
template <class Value, Seek What, bool OmitNan>
Routines extreme_with(const Subject& subject) {
  using Usual = Order<ValueOf<Value>, What, OmitNan, false, true>;
  using Ordered = Order<ValueOf<Value>, What, OmitNan, !is_integer<Value>, true>;
  if (!subject.spec.tracks_positions()) {
    return plain_extreme<Usual, What>(
        subject.computation.reproducible && !is_integer<Value>
            ? one_by_one<Unlocated<Ordered, Value>>()
            : in_vectors<Unlocated<Usual, Value>, Unlocated<Usual, Value, true>>(subject));
  }
  using Searching = Singles<LocatedExtreme<Ordered, u32>, Value>;
  auto add = &add_located_by<Ordered, add_one_by_one<Searching>>;
  if constexpr (What != Seek::largest_magnitude) {
    using Quick = Singles<LocatedExtreme<Usual, u32>, Value>;
    using Whole = Singles<LocatedExtreme<Usual, u32>, Value, true>;
    if ((always_has_vectors || subject.has_avx2) && !subject.computation.reproducible)
      add = &add_located_by<Ordered, add_whole_or_not<Quick, Whole>>;
  }
  return located_extreme<Ordered, What>(
      adding_with<Singles<LocatedExtreme<Ordered, u64>, Value>>(add));
}

template <class Real, Seek What>
Routines real_extreme(const Subject& subject) {
  return subject.computation.omit_nan ? extreme_with<Real, What, true>(subject)
                                      : extreme_with<Real, What, false>(subject);
}

template <Seek What>
Routines extreme_of(const Subject& subject) {
  const Type input = subject.computation.input;
  if (input == Type::f64) return real_extreme<double, What>(subject);
  if (is_float(input)) return real_extreme<float, What>(subject);
  if (input == Type::u64) {
    constexpr Seek without_magnitudes = What == Seek::smallest ? What : Seek::largest;
    return extreme_with<u64, without_magnitudes, false>(subject);
  }
  if constexpr (What != Seek::largest_magnitude) {
    if (size_of(input) == 1 || input == Type::i16) return extreme_with<i16, What, false>(subject);
  }
  return input == Type::i64 || input == Type::u32 ? extreme_with<i64, What, false>(subject)
                                                  : extreme_with<i32, What, false>(subject);
}

template <class Real, bool Reproducible, class OutType>
struct Quantizing : MappingOf<Real, Reproducible> {
  using Out = OutType;
};

template <class Real, bool Reproducible>
MapRoutines quantize_in(const Subject& subject) {
  // Only the scale depends on the output's type.
  const auto apply = applying<Quantize<Quantizing<Real, Reproducible, i8>>, Reproducible>(subject);
  const auto to = [&]<class Out>(Out /*type*/) {
    return map_of<Quantize<Quantizing<Real, Reproducible, Out>>, PlainSource<Real>>(apply);
  };
  const Type output = subject.computation.map.value().output;
  return output == Type::i8           ? to(i8{})
         : output == Type::f8e4m3     ? to(F8E4M3{})
         : output == Type::f8e5m2     ? to(F8E5M2{})
         : output == Type::f8e4m3fnuz ? to(F8E4M3FNUZ{})
                                      : to(F8E5M2FNUZ{});
}

/// Rounding keeps the order of integers, so they are loaded as reals for their absmax too.
template <class Real>
Routines quantize_routines(const Subject& subject) {
  using Rule = Order<Real, Seek::largest_magnitude, false, false, true>;
  Routines routines = in_vectors<Unlocated<Rule, Real>>(subject);
  routines.map = subject.computation.reproducible ? quantize_in<Real, true>(subject)
                                                  : quantize_in<Real, false>(subject);
  return routines;
}

}  // namespace

Routines extreme_routines(const Subject& subject) {
  if (const auto& map = subject.computation.map) {
    return map->real == Type::f32 ? quantize_routines<float>(subject)
                                  : quantize_routines<double>(subject);
  }
  if (subject.spec.op == Op::absmax) return extreme_of<Seek::largest_magnitude>(subject);
  return row_of(subject.spec.op).seeks_lowest ? extreme_of<Seek::smallest>(subject)
                                              : extreme_of<Seek::largest>(subject);
}

}  // namespace dynreduce::kernels::loops
