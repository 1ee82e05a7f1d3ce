#include "core/signature.hpp"

#include <fmt/core.h>

#include <functional>
#include <unordered_set>

namespace dynreduce {
namespace {

class Hasher {
 public:
  template <class... Values>
  void add(Values... values) {
    (mix(static_cast<std::uint64_t>(values)), ...);
  }
  [[nodiscard]] std::uint64_t value() const { return state_; }

 private:
  void mix(std::uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
    state_ ^= state_ >> 32;
  }

  std::uint64_t state_ = 1;
};

std::uint64_t geometry_hash(const Signature& signature) {
  Hasher hasher;
  for (const std::uint64_t word : signature.static_geometry) hasher.add(word);
  return hasher.value();
}

}  // namespace

std::string text_of(const Signature& signature) {
  const Variant& variant = signature.variant;
  // One letter for each array: read as a vector, as a constant, gathered, or fixed.
  std::string readings;
  const Computation& computation = signature.computation;
  const bool has_readings =
      !computation.operands.empty() && (!computation.map || variant.readings != Readings{});
  for (std::size_t i = 0; i < computation.arrays() && has_readings; ++i) {
    readings.append(i == 0 ? "-" : "").push_back("vcgf"[static_cast<int>(variant.readings.at(i))]);
  }
  if (variant.stored) readings.append("-from-").append(name_of(*variant.stored));
  std::string text = fmt::format(
      "{}-u{}-v{}{}{}{}-i{} {} {}", variant.family->name, variant.loads, variant.vector,
      variant.irregular ? "-irregular" : "", variant.clustered ? "-cluster" : "", readings,
      variant.wide ? 64 : 32, text_of(signature.computation), signature.target);
  if (!signature.static_geometry.empty()) {
    text += fmt::format(" static={:016x}", geometry_hash(signature));
  }
  return text;
}

std::size_t hash_of(const Signature& signature) {
  const Variant& variant = signature.variant;
  const Computation& computation = signature.computation;
  Hasher hasher;
  hasher.add(std::hash<const Family*>()(variant.family), variant.loads, variant.vector,
             variant.irregular, variant.clustered, variant.wide, computation.input,
             computation.omit_nan, computation.reproducible, computation.unfinished,
             computation.takes, geometry_hash(signature));
  for (std::size_t i = 0; i < computation.operands.size(); ++i) {
    hasher.add(computation.operands[i].role, computation.operands[i].type,
               variant.readings.at(i + 1));
  }
  for (const OperationSpec& spec : computation.operations) {
    hasher.add(spec.op, spec.accumulator, spec.output, spec.indices, spec.index_type);
    if (spec.user) hasher.add(spec.user->digest);
  }
  if (const std::optional<MapSpec>& map = computation.map) {
    hasher.add(map->function, map->output, map->user ? map->user->digest : 0,
               map->has_steady_weight);
  }
  return hasher.value();
}

std::vector<Signature> without_repeats(std::vector<Signature> signatures) {
  std::unordered_set<Signature, SignatureHash> seen;
  std::erase_if(signatures, [&](const Signature& each) { return !seen.insert(each).second; });
  return signatures;
}

}  // namespace dynreduce
