// Prints a digest of each of some results whose bits are the same on every processor.
// scripts/test-aarch64.sh compares what it prints there and here. It needs only the library, since
// cross-compiling the other tests takes too long for every run of CI.
#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <dynreduce/dynreduce.hpp>
#include <random>
#include <vector>

namespace {

using namespace dynreduce;
using Bytes = std::vector<unsigned char>;
using Lengths = std::vector<std::int64_t>;

std::int64_t product_of(const Lengths& lengths) {
  std::int64_t product = 1;
  for (const std::int64_t length : lengths) product *= length;
  return product;
}

/// Floats lie from 2^-8 to 2^8, but the first 200 are subnormal and the last is an odd NaN.
Bytes random_elements(Type type, std::int64_t count, std::mt19937_64& random) {
  const int bits = 8 * static_cast<int>(size_of(type));
  const int fraction_bits = type == Type::f64    ? 52
                            : type == Type::f32  ? 23
                            : type == Type::f16  ? 10
                            : type == Type::bf16 ? 7
                                                 : 0;
  const std::uint64_t bias = (std::uint64_t{1} << (bits - 2 - fraction_bits)) - 1;
  Bytes bytes;
  for (std::int64_t i = 0; i < count; ++i) {
    std::uint64_t element = random();
    if (type == Type::boolean) element %= 4;
    if (fraction_bits > 0) {
      const std::uint64_t exponent = i < 200 ? 0 : bias - 8 + (element >> 56) % 16;
      const std::uint64_t sign = element >> 63;
      element %= std::uint64_t{1} << fraction_bits;
      element |= exponent << fraction_bits | sign << (bits - 1);
      if (i == count - 1) element = ~std::uint64_t{2};
    }
    for (int shift = 0; shift < bits; shift += 8) bytes.push_back(element >> shift & 0xff);
  }
  return bytes;
}

/// The first output of a transform, or those of all operations, one after another.
Bytes results_of(const Engine& engine, const Problem& problem) {
  std::mt19937_64 random(1);
  const Bytes input = random_elements(problem.type, product_of(problem.lengths), random);
  std::vector<Bytes> arrays;
  for (const Operand& operand : problem.operands)
    arrays.push_back(random_elements(operand.type, product_of(operand.lengths), random));
  std::vector<ConstBuffer> operands(arrays.begin(), arrays.end());
  const std::vector<std::int32_t> offsets{0, 0, 3, 200, 1000};
  if (problem.segments) operands.emplace_back(offsets);

  const std::int64_t count =
      product_of(problem.transform ? problem.lengths : output_lengths(problem));
  std::vector<Bytes> results(std::max<std::size_t>(problem.operations.size(), 1));
  std::vector<Output> outputs;
  for (Bytes& result : results) {
    result.resize(count * size_of(output_type(problem, outputs.size())));
    outputs.push_back({.values = result});
  }
  engine.reduce(problem, input, outputs, nullptr, operands);
  Bytes all;
  for (const Bytes& result : results) all.insert(all.end(), result.begin(), result.end());
  return all;
}

void print_digest(const char* name, const Bytes& bytes) {
  std::uint32_t digest = 2166136261;
  for (const unsigned char byte : bytes) digest = (digest ^ byte) * 16777619;
  std::printf("%s: %08x\n", name, digest);
}

/// For f32 results. The usual mode fuses multiplications where it can, so its last bits vary.
bool usual_mode_is_near(const Engine& engine, Problem problem) {
  const Bytes fixed = results_of(engine, problem);
  problem.reproducible = false;
  const Bytes usual = results_of(engine, problem);
  const auto* const a = reinterpret_cast<const float*>(fixed.data());
  const std::size_t count = fixed.size() / size_of(Type::f32);
  return std::equal(
      a, a + count, reinterpret_cast<const float*>(usual.data()), [](float x, float y) {
        return (std::isnan(x) && std::isnan(y)) || std::abs(x - y) <= 1e-4F * std::abs(x) + 1e-37F;
      });
}

/// As a program does that was linked with -ffast-math, and worse.
void spoil_floating_point_modes() {
  std::fesetround(FE_UPWARD);
#if defined(__x86_64__)
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined(__aarch64__)
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | 0b11 << 24));
#endif
}

Problem along(int axis, Type type, Lengths lengths, std::vector<Operation> operations) {
  return {.type = type,
          .lengths = std::move(lengths),
          .axes = {axis},
          .operations = std::move(operations),
          .reproducible = true};
}

Problem of_rows(Type type, const Transform& transform) {
  Problem problem = along(1, type, {12, 200}, {});
  problem.transform = transform;
  return problem;
}

}  // namespace

int main() {
  using enum Type;
  const Problem rows = along(1, f32, {12, 200}, {{Op::norm1}, {Op::var}, {Op::logsumexp}});
  const Problem softmax = of_rows(f32, {Function::softmax});
  Problem weighted = along(0, bf16, {30, 40}, {{Op::mean, f16}});
  weighted.operands = {{Role::weights, f32, {30, 40}}, {Role::where, boolean, {30, 1}}};
  Problem segments = along(0, f16, {1000}, {{Op::sum}});
  segments.segments = Segments{.offsets = Positions{i32, 5}};
  const std::pair<const char*, Problem> cases[] = {
      {"f32 rows", rows},
      {"f64 columns", along(0, f64, {7, 200}, {{Op::std}, {Op::norm2}, {Op::logsumexp}})},
      {"signed bytes", along(0, i8, {9, 50}, {{Op::argmin}, {Op::sum, i8}, {Op::mean, u8}})},
      {"threads that share an output", along(1, i8, {2, 1'500'000}, {{Op::count_nonzero}})},
      {"weights and a mask", weighted},
      {"segments", segments},
      {"softmax", softmax},
      {"layer_norm", of_rows(f16, {Function::layer_norm})},
      {"quantize", of_rows(bf16, {Function::quantize, i8})}};

  const Engine engine({.backend = Backend::cpu});
  const bool is_near = usual_mode_is_near(engine, rows) && usual_mode_is_near(engine, softmax);
  std::printf("the usual mode is %s\n", is_near ? "near" : "FAR OFF");
  spoil_floating_point_modes();
  for (const auto& [name, problem] : cases) print_digest(name, results_of(engine, problem));
  return is_near ? 0 : 1;
}
