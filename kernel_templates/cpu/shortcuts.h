// Vector code takes both sides of every branch in an operation. Where one side is rare and costly,
// the operation can offer the other as a Shortcut, which serves a block if it serves every lane.
#pragma once

#include "kernel_templates/cpu/geometry.h"
#include "kernel_templates/ops/reducer.h"
#include "kernel_templates/platform/host_vectors.h"

namespace dynreduce::kernels::cpu {

/// Only a built-in operation that is alone, and sees the elements as they are, can take one.
template <class Reducer>
struct ShortcutOf {};

template <class Reducer>
  requires(Reducer::arrays == 1 && !Reducer::omit_nan && !Reducer::has_user_text &&
           requires { typename Reducer::Results::Operation::Shortcut; })
struct ShortcutOf<Reducer> : Reducer::Results::Operation::Shortcut {};

/// Whether the shortcut serves what `subject_of` gives for each lane.
template <class Shortcut, class SubjectOf>
DR_FUNCTION bool serves_block(const SubjectOf& subject_of) {
  alignas(64) i32 refusals[block_lanes];
  DR_EACH_LANE
  for (i32 i = 0; i < block_lanes; ++i) refusals[i] = Shortcut::serves(subject_of(i)) ? 0 : -1;
  return !platform::any_set(refusals);
}

}  // namespace dynreduce::kernels::cpu
