// Which computations get the first try of plain_sums.h.
#pragma once

#include "kernel_templates/ops/extremes.h"
#include "kernel_templates/ops/finishes.h"
#include "kernel_templates/ops/signed_products.h"
#include "kernel_templates/ops/sums.h"

namespace dynreduce::kernels::cpu {

/// An extreme counts as a sum whose addition keeps the better of two numbers.
enum class PlainSum { none, sum, mean, weighted, min, max };

/// What an operation amounts to, where it accumulates in Real.
template <class Op, class Real>
inline constexpr PlainSum plain_sum_of = PlainSum::none;
template <class Element, class Real>
inline constexpr PlainSum plain_sum_of<SumOfSigned<Element, Real>, Real> = PlainSum::sum;
template <class Element, class Real>
inline constexpr PlainSum plain_sum_of<Mean<GuardedSum<Element, Real, Term::plain>>, Real> =
    PlainSum::mean;
template <class Element>
inline constexpr PlainSum plain_sum_of<Sum<Element, float, Term::plain>, float> = PlainSum::sum;
template <class Element>
inline constexpr PlainSum plain_sum_of<Mean<Sum<Element, float, Term::plain>>, float> =
    PlainSum::mean;
template <class Element, class Weight>
inline constexpr PlainSum
    plain_sum_of<Weighted<Products<Element, Weight, float>, 1, false>, float> = PlainSum::weighted;
template <class Element, class Weight>
inline constexpr PlainSum
    plain_sum_of<Weighted<SignedProducts<Element, Weight, float>, 1, false>, float> =
        PlainSum::weighted;
template <>
inline constexpr PlainSum plain_sum_of<Weighted<SignedDoubleProducts, 1, false>, double> =
    PlainSum::weighted;

template <class Element, Seek What, class Real>
  requires(!is_integer<Real> && What != Seek::largest_magnitude)
inline constexpr PlainSum plain_sum_of<Extreme<Order<Element, What, false, false>>, Real> =
    What == Seek::smallest ? PlainSum::min : PlainSum::max;

/// The operation must be alone and see the elements as they are, and its output must have their
/// type or that of the sums. One with more range would show what the sums lose to underflow.
template <class Reducer, class Op, class Out, class Real = ValueOf<typename Reducer::Element>>
concept SumsPlainlyTo = plain_sum_of<Op, Real> != PlainSum::none && !Reducer::omit_nan &&
                        Reducer::arrays == (plain_sum_of<Op, Real> == PlainSum::weighted ? 2 : 1) &&
                        (is_same<Out, Real> || is_same<Out, typename Reducer::Element>);

template <class Reducer>
concept HasPlainSums =
    SumsPlainlyTo<Reducer, typename Reducer::Results::Operation, typename Reducer::Results::Output>;

}  // namespace dynreduce::kernels::cpu
