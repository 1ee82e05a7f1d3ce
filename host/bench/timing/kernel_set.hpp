#pragma once

#include <stop_token>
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
  /// Returns how many did.
  int load(const Engine& engine, const std::stop_token& stop) const;

  /// The same to the end, with a line on standard error.
  void load_ahead(const Engine& engine) const;

 private:
  std::vector<Signature> signatures_;
};

}  // namespace dynreduce::bench
