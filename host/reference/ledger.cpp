#include "ledger.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "exact_tallies.hpp"
#include "real_tallies.hpp"
#include "weighted_tallies.hpp"
#include "whole_tallies.hpp"

namespace dynreduce::reference {
namespace {

/// What the operation is given for one output: the input's elements, or its expression's values.
std::span<const double> reals_of(const Rules& rules, const Tile& tile, std::size_t output,
                                 std::vector<double>& mapped) {
  if (!rules.expression) return tile.row<double>(output);
  mapped.resize(tile.elements.size());
  std::array<double, 1 + max_operands> arguments{};
  for (std::size_t i = 0; i < mapped.size(); ++i) {
    for (std::size_t array = 0; array < tile.arrays(); ++array)
      arguments.at(array) = tile.row<double>(output, array)[i];
    const bool omitted = rules.omits_nan && std::isnan(arguments[0]);
    const double value = omitted ? not_a_number : rules.expression(arguments);
    mapped[i] = rules.value == Type::f32 ? static_cast<float>(value) : value;
  }
  return mapped;
}

/// Whether the mask, if there is one, lets an element in.
class Selection {
 public:
  Selection(const Rules& rules, const Tile& tile, std::size_t output)
      : mask_(rules.mask == 0 ? nullptr : tile.row<double>(output, rules.mask).data()),
        is_inverted_(rules.mask_is_inverted) {}

  [[nodiscard]] bool has(std::size_t i) const {
    return mask_ == nullptr || (mask_[i] != 0) != is_inverted_;
  }

 private:
  const double* mask_;
  bool is_inverted_;
};

/// Applies the mask and the NaN policy, so that no tally has to.
template <class Tally>
class LedgerOf final : public Ledger {
 public:
  explicit LedgerOf(Rules rules) : rules_(std::move(rules)) {}

  void reset(std::size_t outputs) override { entries_.assign(outputs, Entry()); }

  void add(const Tile& tile) override {
    for (std::size_t output = 0; output < entries_.size(); ++output) {
      const Selection selection(rules_, tile, output);
      if constexpr (std::is_same_v<Value, double>) {
        add_row(entries_[output], reals_of(rules_, tile, output, mapped_), selection,
                tile.elements.data());
      } else {
        add_row(entries_[output], tile.row<Value>(output), selection, tile.elements.data());
      }
    }
  }

  void merge(const Ledger& other) override {
    for (std::size_t output = 0; output < entries_.size(); ++output) {
      const Entry& part = static_cast<const LedgerOf&>(other).entries_[output];
      Entry& entry = entries_[output];
      entry.tally.merge(rules_, part.tally);
      entry.numbers += part.numbers;
      if (part.nans > 0) note_nans(entry, part.nans, part.nan_position);
    }
  }

  [[nodiscard]] Expectation result(std::size_t output) const override {
    const Entry& entry = entries_[output];
    Expectation expected = value_of(entry);
    if (entry.nans > 0 && !rules_.omits_nan) expected.index = entry.nan_position;
    if (rules_.op == Op::argmin || rules_.op == Op::argmax) {
      return Expectation::whole_number(expected.index);
    }
    return expected;
  }

 private:
  using Value = typename Tally::Value;

  struct Entry {
    Tally tally;
    std::int64_t numbers = 0;
    std::int64_t nans = 0;
    std::int64_t nan_position = -1;
  };

  static bool is_nan(Value value) {
    if constexpr (std::is_same_v<Value, double>) return std::isnan(value);
    return false;
  }

  void note_nans(Entry& entry, std::int64_t count, std::int64_t position) const {
    entry.nans += count;
    if (wins_tie(rules_, position, entry.nan_position)) entry.nan_position = position;
  }

  void add_row(Entry& entry, std::span<const Value> row, Selection selection,
               const Place* places) const {
    for (std::size_t start = 0; start < row.size();) {
      std::size_t end = start;
      while (end < row.size() && selection.has(end) && !is_nan(row[end])) ++end;
      entry.tally.add(rules_, row.subspan(start, end - start), places + start);
      entry.numbers += static_cast<std::int64_t>(end - start);
      if (end < row.size() && selection.has(end)) note_nans(entry, 1, places[end].position);
      start = end + 1;
    }
  }

  [[nodiscard]] Expectation value_of(const Entry& entry) const {
    if constexpr (std::is_same_v<Tally, ZeroTally>) {
      return entry.tally.result(rules_, entry.numbers + (rules_.omits_nan ? 0 : entry.nans));
    } else {
      const bool no_extreme = std::is_same_v<Tally, ExtremeTally<double>> && entry.numbers == 0;
      if (entry.nans > 0 && (!rules_.omits_nan || no_extreme)) {
        return Expectation::exactly(not_a_number);
      }
      return entry.tally.result(rules_, entry.numbers);
    }
  }

  Rules rules_;
  std::vector<Entry> entries_;
  std::vector<double> mapped_;
};

template <class Tally>
class WeightedLedger final : public Ledger {
 public:
  explicit WeightedLedger(Rules rules) : rules_(std::move(rules)) {}

  void reset(std::size_t outputs) override { tallies_.assign(outputs, Tally()); }

  void add(const Tile& tile) override {
    for (std::size_t output = 0; output < tallies_.size(); ++output) {
      const Selection selection(rules_, tile, output);
      const auto exact = [&](std::size_t array, std::size_t i) {
        return tile.has_wholes(array) ? static_cast<Precise>(tile.row<Whole>(output, array)[i])
                                      : Precise{tile.row<double>(output, array)[i]};
      };
      const auto reals = reals_of(rules_, tile, output, mapped_);
      pairs_.clear();
      for (std::size_t i = 0; i < reals.size(); ++i) {
        const Pair pair{rules_.expression ? reals[i] : exact(0, i), exact(rules_.weights, i)};
        const bool omitted = (rules_.omits_nan && std::isnan(pair.value)) ||
                             (rules_.omits_nan_weights && std::isnan(pair.weight));
        if (selection.has(i) && !omitted) pairs_.push_back(pair);
      }
      tallies_[output].add(rules_, pairs_);
    }
  }

  void merge(const Ledger& other) override {
    for (std::size_t output = 0; output < tallies_.size(); ++output) {
      tallies_[output].merge(static_cast<const WeightedLedger&>(other).tallies_[output]);
    }
  }

  [[nodiscard]] Expectation result(std::size_t output) const override {
    return tallies_[output].result(rules_);
  }

 private:
  Rules rules_;
  std::vector<Tally> tallies_;
  std::vector<double> mapped_;
  std::vector<Pair> pairs_;
};

template <class Tally, class WholeTally = Tally>
std::unique_ptr<Ledger> ledger_of(const Rules& rules) {
  if (rules.on_wholes) return std::make_unique<LedgerOf<WholeTally>>(rules);
  return std::make_unique<LedgerOf<Tally>>(rules);
}

}  // namespace

std::unique_ptr<Ledger> make_ledger(const Rules& rules) {
  if (rules.weights != 0) {
    if (rules.op == Op::var || rules.op == Op::std)
      return std::make_unique<WeightedLedger<WeightedSpreadTally>>(rules);
    return std::make_unique<WeightedLedger<WeightedSumTally>>(rules);
  }
  switch (rules.op) {
    case Op::sum:
    case Op::mean:
    case Op::logsum:
    case Op::norm1:
    case Op::sumsq:
    case Op::norm2:
    case Op::rms:
      return ledger_of<SumTally, WholeSumTally>(rules);
    case Op::prod:
    case Op::prod_nonzero:
      return ledger_of<ProductTally, WholeProductTally>(rules);
    case Op::min:
    case Op::max:
    case Op::absmax:
    case Op::argmin:
    case Op::argmax:
      return ledger_of<ExtremeTally<double>, ExtremeTally<Whole>>(rules);
    case Op::var:
    case Op::std:
      return ledger_of<SpreadTally<double>, SpreadTally<Whole>>(rules);
    case Op::logsumexp:
      return ledger_of<LogSumExpTally>(rules);
    case Op::all:
    case Op::any:
    case Op::count_nonzero:
    case Op::count:
      break;
  }
  return ledger_of<ZeroTally>(rules);
}

}  // namespace dynreduce::reference
