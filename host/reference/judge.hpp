// Takes expectations through the scales and the conversion, and compares the outputs with them.
#pragma once

#include <cstdint>

#include "expectation.hpp"
#include "tiles.hpp"
#include "verify.hpp"

namespace dynreduce::reference {

/// Of one operation's outputs. Threads may share it.
class Judge {
 public:
  Judge(Operation operation, const Rules& rules, const Outcome& outcome);

  void check(const Expectation& expected, const Place& output, Verdict& verdict) const;

 private:
  struct Ruling {
    bool allowed = false;
    /// The reference's own result, as an element of the output's type.
    std::uint64_t element = 0;
  };

  [[nodiscard]] Ruling rule_on_whole(Whole result, std::int64_t offset) const;
  [[nodiscard]] Ruling rule_on_real(const Expectation& expected, std::int64_t offset) const;
  [[nodiscard]] bool allows_scaled(double low, double high, std::int64_t offset) const;
  [[nodiscard]] bool allows(double low, double high, std::int64_t offset) const;
  [[nodiscard]] double earlier_real(std::int64_t offset) const;
  [[nodiscard]] double rounded(double result) const;
  void check_index(std::int64_t expected, const Place& output, Verdict& verdict) const;

  Outcome outcome_;
  Type type_;
  Operation operation_;
  bool whole_output_;
  bool scaled_;
  /// Whether it is a float type, and that of the input or the accumulator.
  bool holds_elements_;
};

void add_verdict(Verdict& total, const Verdict& part);

}  // namespace dynreduce::reference
