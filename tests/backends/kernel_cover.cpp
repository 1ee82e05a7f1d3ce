#include "backends/kernel_cover.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <random>
#include <unordered_set>

#include "core/operation_table.hpp"
#include "core/type_table.hpp"
#include "dynreduce/error.hpp"
#include "plan/planner.hpp"

namespace dynreduce::test {
namespace {

std::vector<Computation> computations_to_cover() {
  std::vector<Computation> computations;
  const auto add_if_allowed = [&](const Problem& problem) {
    try {
      computations.push_back(computation_of(problem));
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::invalid_argument) throw;
    }
  };
  for (const Type type : all_types) {
    for (const Op op : all_ops) {
      computations.push_back(computation_of({.type = type, .operations = {{op}}}));
      add_if_allowed({.type = type, .operations = {{.op = op, .indices = true}}});
      add_if_allowed({.type = type, .operations = {{op}}, .nan = Nan::omit});
      add_if_allowed({.type = type, .operations = {{op}}, .reproducible = true});
    }
    add_if_allowed({.type = type, .operations = {{Op::min}, {Op::max}}});
    add_if_allowed({.type = type, .operations = {{Op::mean}, {Op::var}}});
  }
  return computations;
}

/// Names a variant's choices, whichever fields hold them, but for the two that have traits of their
/// own.
std::string shape_of_variant(Variant variant) {
  static const Computation any = computation_of({.operations = {{Op::sum}}});
  variant.vector = std::min(variant.vector, 2);
  variant.wide = false;
  return text_of(Signature{variant, any, ""});
}

constexpr std::size_t traits_of_a_kernel = 6;

/// A trait that is left to another target is empty.
std::array<std::string, traits_of_a_kernel> traits_of(const Signature& signature, Portion portion) {
  const auto& [variant, computation, target, geometry] = signature;
  const std::string_view family = variant.family->name;
  const OperationSpec& first = computation.operations.front();
  const auto if_ours = [&](std::string_view kind, std::size_t code) {
    // The turns start elsewhere in each family, so that a target meets most operations and types.
    const std::size_t turn = (code + family.size() + family.front()) % portion.of;
    const bool is_ours = turn >= portion.first && turn < portion.end;
    return is_ours ? fmt::format("{} {} {}", family, kind, code) : "";
  };
  const std::size_t op =
      computation.operations.size() > 1 ? all_ops.size() : static_cast<std::size_t>(first.op);
  const std::size_t mode =
      (first.indices ? 1 : 0) + (computation.omit_nan ? 2 : 0) + (computation.reproducible ? 4 : 0);
  const std::size_t width =
      2 * std::countr_zero(size_of(computation.input)) + (variant.irregular ? 1 : 0);
  return {if_ours("op", op),         if_ours("type", static_cast<std::size_t>(computation.input)),
          if_ours("mode", mode),     if_ours("width", width),
          shape_of_variant(variant), fmt::format("{} wide {}", family, variant.wide)};
}

}  // namespace

std::vector<Signature> kernel_cover(const DeviceInfo& device, Portion portion) {
  std::vector<std::pair<Signature, std::array<std::string, traits_of_a_kernel>>> candidates;
  for (const Computation& computation : computations_to_cover()) {
    for (const Signature& signature : all_signatures(computation, device)) {
      candidates.emplace_back(signature, traits_of(signature, portion));
    }
  }
  std::vector<std::size_t> order(candidates.size());
  for (std::size_t i = 0; i < order.size(); ++i) order[i] = i;
  std::seed_seq seed(device.target.begin(), device.target.end());
  std::ranges::shuffle(order, std::mt19937(seed));

  // Those that add the most go first. The last round takes whatever adds anything.
  std::vector<Signature> cover;
  std::unordered_set<std::string> covered{""};
  for (auto wanted = static_cast<std::ptrdiff_t>(traits_of_a_kernel); wanted > 0; --wanted) {
    for (const std::size_t index : order) {
      const auto& [signature, traits] = candidates[index];
      const auto is_new = [&](const std::string& trait) { return !covered.contains(trait); };
      if (std::ranges::count_if(traits, is_new) < wanted) continue;
      covered.insert(traits.begin(), traits.end());
      cover.push_back(signature);
    }
  }
  return cover;
}

}  // namespace dynreduce::test
