#pragma once

#include <vector>

#include "dynreduce/engine.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {

/// The distinct kernels of some schedules.
class KernelSet {
 public:
  void add(const Schedule& schedule);

  [[nodiscard]] const std::vector<Signature>& signatures() const { return signatures_; }

  /// Compiles and loads them on all cores. One that fails is left for its first use to report.
  void load_ahead(const Engine& engine) const;

 private:
  std::vector<Signature> signatures_;
};

}  // namespace dynreduce::bench
