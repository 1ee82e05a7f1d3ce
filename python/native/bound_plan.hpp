#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <vector>

#include "dynreduce/engine.hpp"

namespace dynreduce::python {

/// A plan whose outputs come as one list: each operation's values, then its indices if it has any.
class BoundPlan {
 public:
  BoundPlan(const Engine& engine, const Problem& problem) : plan_(engine.prepare(problem)) {
    for (const Operation& operation : problem.operations) has_indices_.push_back(operation.indices);
  }

  [[nodiscard]] std::size_t workspace_bytes() const { return plan_.workspace_bytes(); }

  /// `data_of` gives the address of an item of `results`.
  template <class DataOf>
  void run(const void* input, const nanobind::list& results, DataOf data_of, void* workspace,
           Stream stream) const {
    std::array<Output, max_operations> outputs;
    std::size_t next = 0;
    for (std::size_t i = 0; i < has_indices_.size(); ++i) {
      outputs[i].values = data_of(results[next++]);
      if (has_indices_[i]) outputs[i].indices = data_of(results[next++]);
    }
    // A GPU's launch may block too, when its queue is full.
    const nanobind::gil_scoped_release unlocked;
    plan_.run(input, {outputs.data(), has_indices_.size()}, workspace, stream);
  }

 private:
  Plan plan_;
  std::vector<bool> has_indices_;
};

}  // namespace dynreduce::python
