#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/computation.hpp"

namespace dynreduce {

/// One kernel template. Each is a constant beside the solver that launches it.
struct Family {
  std::string_view name;
  /// Relative to kernel_templates/.
  std::string_view header;
  /// The struct in that header whose `run` is the kernel's body.
  std::string_view kernel;
  /// On a GPU: the loads from global memory that a thread issues before it waits, where that is not
  /// a variant's `loads`. The tests hold AMD's machine code to it.
  int fixed_loads = 0;
  /// Whether each of those loads is a partial state, and not a variant's `vector` of elements.
  bool loads_states = false;
  /// Whether its geometry's words have only 32 bits where its Index does.
  bool narrows_geometry = false;
  /// The bytes of each of its `fixed_loads`, where those are not a variant's `vector` of elements.
  int fixed_load_bytes = 0;
  /// Whether it reads only offsets and `take`, so that one binary serves all computations.
  bool reads_only_positions = false;
};

using kernels::Reading;
using Readings = PerArray<Reading>;

/// The compile-time choices of a family, drawn from a short list so that binaries stay few.
struct Variant {
  const Family* family = nullptr;
  /// Loads that a thread issues before it uses any.
  int loads = 1;
  /// Elements in one load.
  int vector = 1;
  /// Whether it is the family's twin for awkward shapes or lengths. Its header says which.
  bool irregular = false;
  /// Whether offsets and counts need 64 bits.
  bool wide = false;
  /// A limit for the compiler, so that the planner knows how many blocks fit on a processor; 0 for
  /// none. It follows from the rest of the signature.
  int registers = 0;

  /// Whether its blocks always form clusters.
  bool clustered = false;
  /// For each array. Without operands the input is contiguous, whatever its strides.
  Readings readings{};
  /// On a GPU: the most in a block. Like `registers`, it follows from the rest.
  int max_threads = 256;
  /// Whether formulas may spend doubles on each element. The planner sets it, for all solvers.
  bool quick_doubles = false;
  /// For a list: the type of the tensors that it reads, where that is narrower than the input's.
  std::optional<Type> stored{};

  [[nodiscard]] bool has_narrow_geometry() const { return family->narrows_geometry && !wide; }
  bool operator==(const Variant&) const = default;
};

/// Everything that one binary depends on, apart from the templates' text and the compiler.
struct Signature {
  Variant variant;
  Computation computation;
  std::string target;
  /// In static mode, the geometry argument's bytes. Empty otherwise.
  std::vector<std::uint64_t> static_geometry{};

  bool operator==(const Signature&) const = default;
};

/// The one readable form, such as "rows-u4-v8-i32 f16:norm2/f32>f16 sm_90". A static geometry
/// appears as a hash, so compare signatures themselves where equality matters.
std::string text_of(const Signature& signature);

std::size_t hash_of(const Signature& signature);

struct SignatureHash {
  std::size_t operator()(const Signature& signature) const { return hash_of(signature); }
};

/// Keeps the first of each, in their order.
std::vector<Signature> without_repeats(std::vector<Signature> signatures);

}  // namespace dynreduce
