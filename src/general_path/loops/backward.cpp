// The backward functions and their sums.
#include "kernel_templates/maps/backward.h"
#include "general_path/loops/mapping.hpp"

namespace dynreduce::kernels::loops {
namespace {

/// The sums read all of these. Where a function lacks one, its slot holds 0 or 1.
using AllSaved = SavedArrays<saved_slot, mean_slot, rstd_slot, norm_weight_slot>;

template <class Real, bool Reproducible, kernels::Summand Of>
struct Gradients : Singles<GradientTotal<Real, Reproducible>, Real> {
  static constexpr int slots = slot_count;

  template <int Size>
  DR_FUNCTION static auto add(auto state, const auto& steps, int first, i64 place) {
    JointTile<Tile<Real, u32, Size>, typename SlotValues<Real, Real>::All> tile{
        Gradients::template tile_at<Size>(steps, first, place), {}, true};
    DR_UNROLL for (int i = 0; i < Size; ++i) {
      each_array<slot_count>([&]<int J>() DR_LAMBDA {
        of_array<J>(tile.arrays[i]) = J == 0 ? tile.values[i] : steps.others[J][first + i][place];
      });
    }
    return GradientSum<Real, AllSaved, Of, Reproducible>::add_tile(state, tile);
  }
};

template <class Real, bool Reproducible, class SavedType, int Sums>
struct BackwardMapping : MappingOf<Real, Reproducible> {
  using Saved = SavedType;
  struct Results {
    static constexpr int count = Sums;
  };
};

/// An RMS norm is a layer norm whose mean, and sum of gradients, are 0.
template <class Total>
struct BothSums {
  struct State {
    typename Total::State first;
    typename Total::State rest;
  };

  DR_FUNCTION static State state_at(const Reduced& reduced, int i) {
    const auto* const rest = static_cast<const typename Total::State*>(reduced.states[1]);
    return {PlainSource<typename Total::State>::state_at(reduced, i),
            rest == nullptr ? Total::identity() : rest[i]};
  }
};

template <class Real, bool Reproducible>
MapRoutines backward_map_in(const Subject& subject) {
  using Total = GradientTotal<Real, Reproducible>;
  using One = PlainSource<typename Total::State>;
  using OfSoftmax = BackwardMapping<Real, Reproducible, SavedArrays<saved_slot, 0, 0, 0>, 1>;
  const auto prepare = prepare_factors<SoftmaxBackward<OfSoftmax>, One>;
  const Function function = subject.computation.map.value().function;
  if (function == Function::softmax_backward)
    return {prepare, applying<SoftmaxBackward<OfSoftmax>, Reproducible>(subject), nullptr};
  if (function == Function::log_softmax_backward)
    return {prepare, applying<LogSoftmaxBackward<OfSoftmax>, Reproducible>(subject), nullptr};
  using Norm = NormBackward<BackwardMapping<Real, Reproducible, AllSaved, 2>>;
  return {prepare_factors<Norm, BothSums<Total>>, applying<Norm, Reproducible>(subject), nullptr};
}

template <class Real, bool Reproducible>
Routines backward_in(const Subject& subject) {
  using Products = Gradients<Real, Reproducible, kernels::Summand::product>;
  using Plain = Gradients<Real, Reproducible, kernels::Summand::gradient>;
  const bool multiplies = subject.spec.summand == dynreduce::Summand::product;
  Routines routines;
  if constexpr (Reproducible) {
    routines = multiplies ? one_by_one<Products>() : one_by_one<Plain>();
  } else {
    routines = multiplies ? in_vectors<Products>(subject) : in_vectors<Plain>(subject);
  }
  routines.finish = finishers_of<GradientTotal<Real, Reproducible>>;
  routines.map = backward_map_in<Real, Reproducible>(subject);
  return routines;
}

}  // namespace

Routines backward_routines(const Subject& subject) {
  const bool single = subject.spec.accumulator == Type::f32;
  if (subject.computation.reproducible)
    return single ? backward_in<float, true>(subject) : backward_in<double, true>(subject);
  return single ? backward_in<float, false>(subject) : backward_in<double, false>(subject);
}

}  // namespace dynreduce::kernels::loops
