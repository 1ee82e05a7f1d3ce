#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "dynreduce/engine.hpp"
#include "python/native/unlocked.hpp"
#include "tooling/plans.hpp"

namespace dynreduce::python {

/// A plan whose outputs come as one list: each operation's values, then its indices if it has any.
/// For a transform it has the result, and then either every statistic or none.
class BoundPlan {
 public:
  static constexpr std::size_t max_results = std::size_t{2} * max_operations;

  /// With `needs_kernels`, it throws in place of taking the CPU's general path.
  BoundPlan(const Engine& engine, const Problem& problem, bool needs_kernels = false)
      : plan_(needs_kernels ? prepare_with_kernels(engine, problem) : engine.prepare(problem)),
        is_list_(problem.list.has_value()) {
    if (problem.transform) bind(*problem.transform, false);
    for (const Operation& operation : problem.operations) bind(operation, operation.indices);
  }

  /// The same plan, with these values for the parameters of all outputs in turn.
  [[nodiscard]] BoundPlan with_parameters(const std::vector<double>& reals,
                                          const std::vector<std::int64_t>& wholes) const {
    BoundPlan copy = *this;
    std::size_t real = 0;
    std::size_t whole = 0;
    for (Binding& binding : copy.bindings_) {
      for (double& value : binding.parameters) value = reals.at(real++);
      for (std::int64_t& value : binding.whole_parameters) value = wholes.at(whole++);
    }
    return copy;
  }

  /// The same plan, with an alpha and a beta for each operation, as in Output.
  [[nodiscard]] BoundPlan with_scales(const std::vector<std::pair<double, double>>& scales) const {
    BoundPlan copy = *this;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      std::tie(copy.bindings_.at(i).alpha, copy.bindings_.at(i).beta) = scales[i];
    }
    return copy;
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return plan_.workspace_bytes(); }

  /// `inputs` has x and then each operand, or the arrays of a list. The caller has released the
  /// GIL.
  void run(std::span<const ConstBuffer> inputs, std::span<void* const> results, void* workspace,
           Stream stream) const {
    std::array<Output, 1 + max_operations> outputs;
    std::size_t count = 0;
    std::size_t next = 0;
    // An operation whose statistic is not wanted still needs the values of its parameters.
    for (const Binding& binding : bindings_) {
      Output& output = outputs[count++];
      if (next < results.size()) output.values = results[next++];
      if (binding.has_indices) output.indices = results[next++];
      output.alpha = binding.alpha;
      output.beta = binding.beta;
      output.parameters = binding.parameters;
      output.whole_parameters = binding.whole_parameters;
    }
    // The statistics of a built-in function belong to no operation.
    while (next < results.size()) outputs.at(count++).values = results[next++];
    if (is_list_) {
      plan_.run_list(inputs, {outputs.data(), count}, workspace, stream);
    } else {
      plan_.run(inputs[0], {outputs.data(), count}, workspace, stream, inputs.subspan(1));
    }
  }

  /// Likewise with the GIL, which it releases. `data_of` gives the address of an item of `results`.
  template <class DataOf>
  void run(std::span<const ConstBuffer> inputs, const nanobind::list& results, DataOf data_of,
           void* workspace, Stream stream) const {
    std::array<void*, max_results> addresses;
    std::size_t count = 0;
    for (const nanobind::handle result : results) addresses.at(count++) = data_of(result);
    // A GPU's launch may block too, when its queue is full.
    const Unlocked unlocked;
    run(inputs, {addresses.data(), count}, workspace, stream);
  }

 private:
  struct Binding {
    bool has_indices;
    std::vector<double> parameters;
    std::vector<std::int64_t> whole_parameters;
    double alpha = 1;
    double beta = 0;
  };

  /// `text` is an Operation or a Transform.
  void bind(const auto& text, bool has_indices) {
    bindings_.push_back({has_indices, std::vector<double>(text.parameters.size()),
                         std::vector<std::int64_t>(text.whole_parameters.size())});
  }

  Plan plan_;
  bool is_list_;
  std::vector<Binding> bindings_;
};

}  // namespace dynreduce::python
