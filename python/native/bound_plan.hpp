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
class BoundPlan {
 public:
  BoundPlan(const Engine& engine, const Problem& problem) : plan_(engine.prepare(problem)) {
    for (const Operation& operation : problem.operations) {
      operations_.push_back({operation.indices, std::vector<double>(operation.parameters.size()),
                             std::vector<std::int64_t>(operation.whole_parameters.size())});
    }
  }

  /// The same plan, with these values for the parameters of all operations in turn.
  [[nodiscard]] BoundPlan with_parameters(const std::vector<double>& reals,
                                          const std::vector<std::int64_t>& wholes) const {
    BoundPlan copy = *this;
    std::size_t real = 0;
    std::size_t whole = 0;
    for (Binding& operation : copy.operations_) {
      for (double& value : operation.parameters) value = reals.at(real++);
      for (std::int64_t& value : operation.whole_parameters) value = wholes.at(whole++);
    }
    return copy;
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return plan_.workspace_bytes(); }

  /// `inputs` has x, and then each operand. `data_of` gives the address of an item of `results`.
  template <class DataOf>
  void run(std::span<const ConstBuffer> inputs, const nanobind::list& results, DataOf data_of,
           void* workspace, Stream stream) const {
    std::array<Output, max_operations> outputs;
    std::size_t next = 0;
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      outputs[i].values = data_of(results[next++]);
      if (operations_[i].has_indices) outputs[i].indices = data_of(results[next++]);
      outputs[i].parameters = operations_[i].parameters;
      outputs[i].whole_parameters = operations_[i].whole_parameters;
    }
    // A GPU's launch may block too, when its queue is full.
    const Unlocked unlocked;
    plan_.run(inputs[0], {outputs.data(), operations_.size()}, workspace, stream,
              inputs.subspan(1));
  }

 private:
  struct Binding {
    bool has_indices;
    std::vector<double> parameters;
    std::vector<std::int64_t> whole_parameters;
  };

  Plan plan_;
  std::vector<Binding> operations_;
};

}  // namespace dynreduce::python
