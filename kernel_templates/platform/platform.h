// Chooses the one file that holds every intrinsic of the compiler at work. Each defines the macros
//   DR_FUNCTION               marks a kernel's function, always inlined
//   DR_UNROLL, DR_ROLLED      before a loop
//   DR_KERNEL(Arguments)      the head of the entry function, which declares `arguments`
//   DR_GPU                    1 where threads form waves and blocks, else 0
// and the same functions in namespace platform.
#pragma once

#include "kernel_templates/common/integers.h"

// Conditions are joined by & and |, which need no branch. Warnings would bury a user's own errors.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wbitwise-conditional-parentheses"
#endif

#if defined(DR_CUSTOM_PLATFORM)
// The compiler's command line has already included one, as the tests' simulation does.
#elif defined(__CUDACC__) || defined(__CUDACC_RTC__)
#include "kernel_templates/platform/nvidia.h"
#elif defined(__AMDGCN__)
#include "kernel_templates/platform/amd.h"
#else
#include "kernel_templates/platform/host.h"
#endif

// After the parameters of a lambda that must be inlined. A GPU's compiler needs no telling.
#ifndef DR_LAMBDA
#define DR_LAMBDA
#endif

// 1 where the geometry is a constant, so that a branch on it costs nothing.
#ifndef DR_STATIC
#define DR_STATIC 0
#endif

// Two hints that return their argument. AMD keeps conditions, and values that a whole wave shares,
// in about a hundred scalar registers, which unrolled loops would use up.
//   DR_PER_LANE(x)   holds x in each lane's own registers
//   DR_IN_ORDER(x)   also keeps what uses x after the DR_IN_ORDER before it
#ifndef DR_PER_LANE
#define DR_PER_LANE(x) (x)
#define DR_IN_ORDER(x) (x)
#endif
// A third returns a reference to part of the kernel's arguments. What is read through it is loaded
// after that point, and so does not stay in those registers all through an outer loop.
#ifndef DR_READ_ANEW
#define DR_READ_ANEW(x) (x)
#endif
