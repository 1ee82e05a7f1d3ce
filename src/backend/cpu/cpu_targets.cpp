#include "backend/cpu/cpu_targets.hpp"

#include <algorithm>

#include "backend/cpu/cpu_backend.hpp"
#include "core/errors.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace dynreduce {
namespace {

#if defined(__x86_64__)

/// How many of the psABI's levels the processor and the operating system support, from 1 to 4.
int x86_level() {
  struct Registers {
    unsigned a = 0, b = 0, c = 0, d = 0;
  };
  const auto leaf = [](unsigned number) {
    Registers r;
    __get_cpuid_count(number, 0, &r.a, &r.b, &r.c, &r.d);
    return r;
  };
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  const unsigned basic = leaf(1).c;
  const unsigned structured = leaf(7).b;
  const unsigned extended = leaf(0x80000001).c;
  if (!has(basic, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) ||
      !has(extended, bit_LAHF_LM)) {
    return 1;
  }
  // Asking for AVX and AVX-512 by name also checks that the system saves their registers.
  if (!__builtin_cpu_supports("avx") || !has(basic, bit_F16C | bit_FMA | bit_MOVBE) ||
      !has(structured, bit_AVX2 | bit_BMI | bit_BMI2) || !has(extended, bit_LZCNT)) {
    return 2;
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") &&
                      has(structured, bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
  return avx512 ? 4 : 3;
}

#endif

void check_cpu_target(std::string_view target) {
  const std::vector<std::string> names = cpu_target_names();
  if (std::ranges::find(names, target) != names.end()) return;
  std::string known;
  for (const std::string& name : names) known += (known.empty() ? "" : ", ") + name;
  refuse("'{}' is not a CPU target; the targets are {}", target, known);
}

}  // namespace

std::vector<std::string> cpu_target_names() {
  std::vector<std::string> names{"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"};
#if !defined(__x86_64__) && !defined(__aarch64__)
  names.emplace_back("generic");
#endif
  return names;
}

std::vector<std::string> runnable_cpu_targets() {
#if defined(__x86_64__)
  // A virtual machine traps CPUID, so it is asked once.
  static const int level = x86_level();
  const std::vector<std::string> names = cpu_target_names();
  return {names.rend() - level, names.rend()};
#else
  return {cpu_target_names().back()};
#endif
}

std::vector<std::string> cpu_target_flags(std::string_view target) {
  check_cpu_target(target);
  if (target == "generic") return {};
  if (target == "aarch64") return {"-march=armv8-a"};
  std::vector<std::string> flags{fmt::format("-march={}", target)};
  if (target == "x86-64-v4") flags.emplace_back("-mprefer-vector-width=512");
  return flags;
}

DeviceInfo describe_cpu_target(std::string_view target) {
  check_cpu_target(target);
  return {.backend = Backend::cpu,
          .target = std::string(target),
          .name = fmt::format("{} processor", target)};
}

}  // namespace dynreduce
