#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dynreduce/engine.hpp"
#include "python/native/unlocked.hpp"

namespace dynreduce::python {

/// A plan whose outputs come as one list: each operation's values, then its indices if it has any.
/// For a transform it has the result, and then either every statistic or none.
class BoundPlan {
 public:
  BoundPlan(const Engine& engine, const Problem& problem) : plan_(engine.prepare(problem)) {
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

  [[nodiscard]] std::size_t workspace_bytes() const { return plan_.workspace_bytes(); }

  /// `inputs` has x, and then each operand. `data_of` gives the address of an item of `results`.
  template <class DataOf>
  void run(std::span<const ConstBuffer> inputs, const nanobind::list& results, DataOf data_of,
           void* workspace, Stream stream) const {
    std::array<Output, 1 + max_operations> outputs;
    std::size_t count = 0;
    std::size_t next = 0;
    // An operation whose statistic is not wanted still needs the values of its parameters.
    for (const Binding& binding : bindings_) {
      Output& output = outputs[count++];
      if (next < results.size()) output.values = data_of(results[next++]);
      if (binding.has_indices) output.indices = data_of(results[next++]);
      output.parameters = binding.parameters;
      output.whole_parameters = binding.whole_parameters;
    }
    // The statistics of a built-in function belong to no operation.
    while (next < results.size()) outputs.at(count++).values = data_of(results[next++]);
    // A GPU's launch may block too, when its queue is full.
    const Unlocked unlocked;
    plan_.run(inputs[0], {outputs.data(), count}, workspace, stream, inputs.subspan(1));
  }

 private:
  struct Binding {
    bool has_indices;
    std::vector<double> parameters;
    std::vector<std::int64_t> whole_parameters;
  };

  /// `text` is an Operation or a Transform.
  void bind(const auto& text, bool has_indices) {
    bindings_.push_back({has_indices, std::vector<double>(text.parameters.size()),
                         std::vector<std::int64_t>(text.whole_parameters.size())});
  }

  Plan plan_;
  std::vector<Binding> bindings_;
};

}  // namespace dynreduce::python
