#pragma once

#include <cstddef>
#include <memory>

#include "expectation.hpp"
#include "tiles.hpp"

namespace dynreduce::reference {

/// One operation's running results for the outputs of a tile.
class Ledger {
 public:
  virtual ~Ledger() = default;

  virtual void reset(std::size_t outputs) = 0;
  virtual void add(const Tile& tile) = 0;
  /// `other` has the same rules and outputs.
  virtual void merge(const Ledger& other) = 0;
  [[nodiscard]] virtual Expectation result(std::size_t output) const = 0;
};

std::unique_ptr<Ledger> make_ledger(const Rules& rules);

}  // namespace dynreduce::reference
