// Loads and stores lines of values, and marks those that are absent.
#include "general_path/loops/element_types.hpp"
#include "kernel_templates/common/convert.h"

namespace dynreduce::kernels::loops {
namespace {

template <class Element, class Value>
__attribute__((noinline)) void load_one_by_one(void* values, const void* elements,
                                               std::ptrdiff_t stride, int count) {
  DR_ROLLED for (i64 i = 0; i < count; ++i) {
    static_cast<Value*>(values)[i] =
        static_cast<Value>(widen(static_cast<const Element*>(elements)[i * stride]));
  }
}

/// Bytes fill a register only in twice as many lanes as a block has.
constexpr int converted_lanes = 2 * lanes_in_block;

template <class Element, class Value>
DR_VECTORS void load_in_vectors(void* values, const void* elements, std::ptrdiff_t stride,
                                int count) {
  auto* to = static_cast<Value*>(values);
  const auto* from = static_cast<const Element*>(elements);
  DR_ROLLED for (; stride == 1 && count >= converted_lanes; count -= converted_lanes) {
    platform::prefetch<converted_lanes * sizeof *from>(from, bytes_fetched_ahead);
    DR_EACH_LANE
    for (i64 i = 0; i < converted_lanes; ++i) to[i] = static_cast<Value>(widen(from[i]));
    to += converted_lanes;
    from += converted_lanes;
  }
  load_one_by_one<Element, Value>(to, from, stride, count);
}

template <class Value>
Loader loader_into(Type type, bool has_avx2) {
  return with_element(type, [&]<class Element>(Element /*type*/) -> Loader {
    constexpr bool is_narrowed = sizeof(Element) > sizeof(Value);
    if constexpr (is_narrowed || (is_integer<Value> && !is_integer<Element>)) {
      return nullptr;
    } else {
      return DR_QUICKEST(has_avx2, (load_in_vectors<Element, Value>),
                         (load_one_by_one<Element, Value>));
    }
  });
}

template <class Out, Conversion How, class Real>
__attribute__((noinline)) void store_one_by_one(void* elements, std::ptrdiff_t stride,
                                                const void* values, int count) {
  DR_ROLLED for (i64 i = 0; i < count; ++i) {
    static_cast<Out*>(elements)[i * stride] =
        to_output<Out, How>(static_cast<const Real*>(values)[i]);
  }
}

template <class Out, Conversion How, class Real>
DR_VECTORS void store_in_vectors(void* elements, std::ptrdiff_t stride, const void* values,
                                 int count) {
  auto* to = static_cast<Out*>(elements);
  const auto* from = static_cast<const Real*>(values);
  DR_ROLLED for (; stride == 1 && count >= converted_lanes; count -= converted_lanes) {
    DR_EACH_LANE
    for (i64 i = 0; i < converted_lanes; ++i) to[i] = to_output<Out, How>(from[i]);
    to += converted_lanes;
    from += converted_lanes;
  }
  store_one_by_one<Out, How, Real>(to, stride, from, count);
}

/// The one NaN of reproducible mode serves the usual mode too.
template <class Real, Conversion How>
Storer storer_from(Type type, bool has_avx2) {
  return with_element(type, [&]<class Out>(Out /*type*/) -> Storer {
    constexpr bool is_quantized = is_same<Out, i8> || (is_small_float<Out> && sizeof(Out) == 1);
    if constexpr (How == Conversion::nearest ? !is_quantized : is_integer<Out>) {
      return nullptr;
    } else if constexpr (is_same<Real, double> && !is_same<Out, double>) {
      return store_one_by_one<Out, How, Real>;
    } else {
      return DR_QUICKEST(has_avx2, (store_in_vectors<Out, How, Real>),
                         (store_one_by_one<Out, How, Real>));
    }
  });
}

template <class Visit>
DR_FUNCTION void each_place(int blocks, const Visit& visit) {
  DR_ROLLED for (i64 first = 0; first < blocks * lanes_in_block; first += lanes_in_block) {
    DR_EACH_LANE
    for (i64 i = 0; i < lanes_in_block; ++i) visit(first + i);
  }
}

template <class Real>
void omit_nans_of(i32* present, const void* values, int blocks) {
  each_place(blocks, [=](i64 i) DR_LAMBDA {
    present[i] &= is_nan(static_cast<const Real*>(values)[i]) ? 0 : 1;
  });
}

template <class Bits>
void zero_absent_of(void* to, const void* values, const i32* present, int blocks) {
  each_place(blocks, [=](i64 i) DR_LAMBDA {
    static_cast<Bits*>(to)[i] = static_cast<const Bits*>(values)[i] & -present[i];
  });
}

}  // namespace
}  // namespace dynreduce::kernels::loops

namespace dynreduce::general_path {

Loader loader_of(Type element, Type value, bool has_avx2) {
  using namespace kernels::loops;
  if (value == Type::f32) return loader_into<float>(element, has_avx2);
  if (value == Type::f64) return loader_into<double>(element, has_avx2);
  if (value == Type::i16) return loader_into<kernels::i16>(element, has_avx2);
  if (value == Type::i32) return loader_into<kernels::i32>(element, has_avx2);
  return loader_into<kernels::i64>(element, has_avx2);
}

Storer storer_of(const MapSpec& map, bool has_avx2) {
  using namespace kernels::loops;
  using enum kernels::Conversion;
  const bool single = map.real == Type::f32;
  if (map.function == Function::quantize) {
    return single ? storer_from<float, nearest>(map.output, has_avx2)
                  : storer_from<double, nearest>(map.output, has_avx2);
  }
  return single ? storer_from<float, one_nan>(map.output, has_avx2)
                : storer_from<double, one_nan>(map.output, has_avx2);
}

void invert_flags(std::int32_t* present, int blocks) {
  kernels::loops::each_place(blocks, [=](i64 i) DR_LAMBDA { present[i] ^= 1; });
}

void omit_nans(std::int32_t* present, const void* values, Type type, int blocks) {
  using kernels::loops::omit_nans_of;
  if (type == Type::f32) omit_nans_of<float>(present, values, blocks);
  if (type == Type::f64) omit_nans_of<double>(present, values, blocks);
}

void zero_absent(void* to, const void* values, Type type, const std::int32_t* present, int blocks) {
  using kernels::loops::zero_absent_of;
  const std::size_t bytes = size_of(type);
  (bytes == 2   ? zero_absent_of<std::int16_t>
   : bytes == 4 ? zero_absent_of<std::int32_t>
                : zero_absent_of<std::int64_t>)(to, values, present, blocks);
}

void count_flags(std::uint64_t* counts, const std::int32_t* present, int blocks, bool folds) {
  using kernels::loops::each_place;
  if (!folds) return each_place(blocks, [=](i64 i) DR_LAMBDA { counts[i] += present[i]; });
  std::int32_t sums[lanes_in_block] = {};
  for (i64 block = 0; block < blocks; ++block)
    each_place(1, [&](i64 i) DR_LAMBDA { sums[i] += present[block * lanes_in_block + i]; });
  for (const std::int32_t sum : sums) *counts += sum;
}

}  // namespace dynreduce::general_path
