#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "python/native/bound_plan.hpp"
#include "python/native/call_key.hpp"
#include "python/native/exchange.hpp"

namespace dynreduce::python {

/// What to do for one kind of call on tensors: allocate some, run plans, and return some.
/// A slot is a tensor's number. Those of the call come first, and then the new ones.
struct Recipe {
  /// No tensor. As a result it is None, and as an output it is passed over.
  static constexpr int no_slot = -1;

  /// A slot, and a number of bytes after its first element.
  using Place = std::pair<int, std::int64_t>;

  struct Step {
    BoundPlan plan;
    std::vector<Place> inputs;
    std::vector<Place> outputs;
    Place workspace;
  };

  /// The key must be of the kind for which the recipe was made, and all its tensors usable. A
  /// library that has no streams needs no exchange.
  [[nodiscard]] nb::object run(const Exchange* exchange, const ArrayReader& reader,
                               const CallKey& key) const;

  nb::dlpack::device device;
  std::vector<nb::object> allocators{};
  /// Unless this is 0, the last allocator gives so many bytes, which are no result.
  std::size_t scratch_bytes = 0;
  std::vector<Step> steps{};
  std::vector<int> results{};
  /// Arranges a tuple of the results. With None, one is returned as it is.
  nb::object nested = nb::none();
  /// Unless it is None, the one result is a scalar of this array's type, and is never allocated.
  nb::object scalar_like = nb::none();
  /// Whether the steps end so soon that releasing the GIL is not worth its cost.
  bool is_brief = false;
};

}  // namespace dynreduce::python
