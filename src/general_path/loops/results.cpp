// Takes finished results to the output's type. To keep this short, narrow integers are saturated
// from 64 bits, and every NaN gets the bits of reproducible mode.
#include "general_path/loops/element_types.hpp"
#include "general_path/loops/finishing.hpp"

namespace dynreduce::kernels::loops {
namespace {

/// Returns `visit.operator()<Out, How>()`, where an i64 stands for the narrower integers.
template <class Visit>
DR_FUNCTION void with_conversion(const Target& target, const Visit& visit) {
  using enum Conversion;
  if (target.type == Type::f32) return visit.template operator()<float, one_nan>();
  if (target.type == Type::f64) return visit.template operator()<double, one_nan>();
  if (target.type == Type::f16) return visit.template operator()<F16, one_nan>();
  if (target.type == Type::bf16) return visit.template operator()<BF16, one_nan>();
  if (target.type == Type::boolean) return visit.template operator()<Bool, usual>();
  if (target.type == Type::u64) {
    return target.rounds ? visit.template operator()<u64, nearest>()
                         : visit.template operator()<u64, usual>();
  }
  return target.rounds ? visit.template operator()<i64, nearest>()
                       : visit.template operator()<i64, usual>();
}

template <class Result>
constexpr bool is_whole_result = is_integer<Result> || is_same<Result, Exact<double, true>>;

template <class Result>
void write_scaled(const Result* results, int count, const Target& target) {
  if constexpr (is_whole_result<Result> || is_same<Result, double>) {
    with_conversion(target, [&]<class Out, Conversion How>() DR_LAMBDA {
      DR_ROLLED for (int i = 0; i < count; ++i) {
        Out* const to = static_cast<Out*>(target.first) + i * target.stride;
        *to = scaled_output<Out, How>(results[i], target.alpha, target.beta, to);
      }
    });
  } else {
    // Scaling begins with this step.
    double plain[most_finished];
    DR_ROLLED for (int i = 0; i < count; ++i)
      plain[i] = as_double(results[i]);
    write_results(plain, count, target);
  }
}

using AnyWriter = void (*)(const void* results, int count, const Target& target);

void write_narrow_integers(AnyWriter write, const void* results, int count, const Target& target) {
  i64 wide[most_finished];
  Target widened = target;
  widened.type = Type::i64;
  widened.first = wide;
  widened.stride = 1;
  if (target.beta != 0)
    loader_of(target.type, Type::i64, false)(wide, target.first, target.stride, count);
  write(results, count, widened);
  with_element(target.type, [&]<class Out>(Out /*type*/) DR_LAMBDA {
    if constexpr (is_integer<Out> && sizeof(Out) < 8) {
      DR_ROLLED for (int i = 0; i < count; ++i)
        static_cast<Out*>(target.first)[i * target.stride] = convert<Out>(wide[i]);
    }
  });
}

bool is_narrow_integer(Type type) {
  return type == Type::i32 || type == Type::u32 || type == Type::i16 || type == Type::u16 ||
         type == Type::i8 || type == Type::u8;
}

template <class Result>
void write_any(const void* results, int count, const Target& target) {
  write_results(static_cast<const Result*>(results), count, target);
}

template <class Result>
void fill_each(Result value, int count, const Target& target) {
  write_each(count, target, [&](int /*i*/) DR_LAMBDA { return value; });
}

}  // namespace

template <class Result>
__attribute__((noinline)) void write_results(const Result* results, int count,
                                             const Target& target) {
  if constexpr (is_same<Result, double>) {
    // Only the loss of cross_entropy can have such a type.
    if (is_fp8(target.type)) {
      return storer_of({.output = target.type, .real = Type::f64}, false)(
          target.first, target.stride, results, count);
    }
  }
  if (is_narrow_integer(target.type))
    return write_narrow_integers(write_any<Result>, results, count, target);
  if (target.alpha != 1 || target.beta != 0) return write_scaled(results, count, target);
  with_conversion(target, [&]<class Out, Conversion How>() DR_LAMBDA {
    Out* const first = static_cast<Out*>(target.first);
    const i64 stride = target.stride;
    DR_ROLLED for (int i = 0; i < count; ++i)
      first[i * stride] = to_output<Out, How>(results[i]);
  });
}

template void write_results(const double*, int, const Target&);
template void write_results(const i64*, int, const Target&);
template void write_results(const u64*, int, const Target&);
template void write_results(const Scaled<float>*, int, const Target&);
template void write_results(const Scaled<float, 2>*, int, const Target&);
template void write_results(const Scaled<double>*, int, const Target&);
template void write_results(const Scaled<double, 2>*, int, const Target&);
template void write_results(const Scaled<double, 1, float>*, int, const Target&);
template void write_results(const Scaled<double, 2, float>*, int, const Target&);
template void write_results(const SignedSum<float>*, int, const Target&);
template void write_results(const SignedSum<double>*, int, const Target&);
template void write_results(const SignedSum<double, float>*, int, const Target&);
template void write_results(const SignedSum<double, double, 2>*, int, const Target&);
template void write_results(const SignedSum<double, float, 2>*, int, const Target&);
template void write_results(const Exact<double, true>*, int, const Target&);
template void write_results(const Exact<double, false>*, int, const Target&);
template void write_results(const Exact<Scaled<double>, false>*, int, const Target&);
template void write_results(const Exact<Scaled<double, 2>, false>*, int, const Target&);

}  // namespace dynreduce::kernels::loops

void dynreduce::general_path::fill_with(double value, int count, const Target& target) {
  kernels::loops::fill_each(value, count, target);
}

void dynreduce::general_path::fill_with(std::int64_t value, int count, const Target& target) {
  kernels::loops::fill_each<kernels::i64>(value, count, target);
}
