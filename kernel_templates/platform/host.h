// The CPU back end's platform. A launch calls the entry once for each task.
#pragma once

#if !defined(__clang__)
// These passes turn the choices of a loop over lanes into branches that no longer vectorise.
#pragma GCC optimize("no-tree-pre,no-code-hoisting,no-thread-jumps,no-tree-sink")
// These gain the kernels nothing, and take a third of the time to compile them.
#pragma GCC optimize("no-tree-vrp,no-tree-dominator-opts,no-tree-pta,no-tree-bit-ccp")
#pragma GCC optimize("no-tree-slp-vectorize,no-tree-reassoc,no-tree-tail-merge,no-tree-slsr")
#pragma GCC optimize("no-tree-loop-distribute-patterns,no-optimize-strlen,no-store-merging")
#pragma GCC optimize("no-ipa-icf,no-ipa-cp,no-ipa-vrp,no-ipa-bit-cp,no-ipa-sra,no-ipa-modref")
#pragma GCC optimize("no-gcse,no-rerun-cse-after-loop,no-cse-follow-jumps,no-crossjumping")
#pragma GCC optimize("no-schedule-insns2,no-expensive-optimizations,no-partial-inlining")
#pragma GCC optimize("no-ipa-pure-const,no-ipa-reference,no-shrink-wrap,no-split-wide-types")
#pragma GCC optimize("no-dse,no-forward-propagate,no-cprop-registers,no-peephole2,no-ree")
#pragma GCC optimize("no-if-conversion2,no-ssa-backprop,no-lra-remat,ira-region=one")
#if __GNUC__ >= 11
// Only loops of whole vectors are vectorised, as those over lanes are.
#pragma GCC optimize("vect-cost-model=very-cheap")
#endif
// Before version 12, the pragma forgets this part of the command line.
#pragma GCC optimize("fp-contract=off")
#endif

#include "kernel_templates/platform/host_arithmetic.h"

#if defined(__x86_64__) && !defined(__AVX512DQ__)
// No vector instruction converts integers of 64 bits to doubles.
#define DR_LACKS_LONG_CONVERSIONS
#endif

#define DR_GPU 0
#define DR_LAMBDA __attribute__((always_inline))
#define DR_KERNEL(Arguments)                                                          \
  extern "C" DR_FLATTEN __attribute__((visibility("default"))) void dynreduce_kernel( \
      const Arguments& arguments, dynreduce::kernels::u32 task)
