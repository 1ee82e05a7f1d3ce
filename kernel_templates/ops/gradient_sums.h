// The sums within a backward function. Its input, array 0, is the gradient of the forward result.
#pragma once

#include "kernel_templates/common/arrays.h"
#include "kernel_templates/ops/binned.h"

namespace dynreduce::kernels {

enum class Summand { gradient, product, saved };

/// The numbers of the arrays, with 0 for one that is not there. The first is a softmax's result, or
/// a norm's input. The map and the sums both call these, so they round alike.
template <int Values, int Mean, int Rstd, int Weight>
struct SavedArrays {
  static constexpr int rstd_array = Rstd;
  static constexpr bool has_mean = Mean != 0;
  static constexpr bool has_weight = Weight != 0;

  /// The gradient of the forward result before its weight.
  template <class Real>
  DR_FUNCTION static Real gradient(const auto& arrays) {
    const auto given = static_cast<Real>(of_array<0>(arrays));
    return has_weight ? given * static_cast<Real>(of_array<Weight>(arrays)) : given;
  }

  /// That result. Normalising each element keeps the products within range, whatever the size of x.
  template <class Real>
  DR_FUNCTION static Real result(const auto& arrays) {
    auto value = static_cast<Real>(of_array<Values>(arrays));
    if constexpr (has_mean) value -= static_cast<Real>(of_array<Mean>(arrays));
    if constexpr (Rstd != 0) value *= static_cast<Real>(of_array<Rstd>(arrays));
    return value;
  }
};

template <class Real, bool Reproducible>
using GradientTotal =
    If<Reproducible, BinnedSum<Term::plain, bins_for<Real>>, Sum<Real, Real, Term::plain>>;

template <class Real, class Saved, Summand Of, bool Reproducible>
struct GradientSum : GradientTotal<Real, Reproducible> {
  using Total = GradientTotal<Real, Reproducible>;

  template <class AnyTile>
  DR_FUNCTION static typename Total::State add_tile(typename Total::State state,
                                                    const AnyTile& tile) {
    Tile<Real, u32, AnyTile::size> terms{};
    DR_UNROLL for (int i = 0; i < AnyTile::size; ++i) {
      if constexpr (Of == Summand::gradient && !Saved::has_weight) {
        terms.values[i] = static_cast<Real>(tile.values[i]);
      } else {
        const Real own = term(tile.arrays[i]);
        terms.values[i] = tile.present[i] ? own : 0;
      }
    }
    return Total::add_tile(state, terms);
  }

 private:
  DR_FUNCTION static Real term(const auto& arrays) {
    const Real gradient = Saved::template gradient<Real>(arrays);
    const Real result = Saved::template result<Real>(arrays);
    return Of == Summand::gradient ? gradient : Of == Summand::saved ? result : gradient * result;
  }
};

}  // namespace dynreduce::kernels
