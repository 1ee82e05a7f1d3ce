// All that the host knows of each built-in operation. The checks, the kernels' source, the driver's
// help and Python's functions are made from this one table.
#pragma once

#include <string>
#include <string_view>

#include "core/named_values.hpp"
#include "dynreduce/types.hpp"

namespace dynreduce {

/// What an operation gives. Its default output type and its accumulator follow from that.
enum class Yield {
  /// A sum or a product, which is an integer if the elements are.
  total,
  /// A float, whatever the elements are.
  real,
  /// One of the elements, and on request its index.
  extreme,
  index,
  truth,
  count,
};

/// The describer in src/plan/formulas/ that knows the operation's structs.
enum class Method { sums, products, extremes, variance, logsumexp, logic };

/// What the operation looks at in each element.
enum class Term { plain, magnitude, square, nonzero };

/// The last step, after any division by the count.
enum class Then { nothing, root, logarithm };

struct OperationRow {
  std::string_view name{};
  /// A sentence for users.
  std::string_view summary{};
  Yield yield = Yield::real;
  Method method = Method::sums;
  Term term = Term::plain;
  /// Whether a sum is divided by the count.
  bool averages = false;
  Then then = Then::nothing;
  /// Whether the lower of two values wins: in min, and in all, where false beats true.
  bool seeks_lowest = false;
  bool takes_weights = false;

  /// Whether shards have its reproducible mode too.
  [[nodiscard]] constexpr bool has_reproducible_states() const {
    return method != Method::variance && method != Method::logsumexp;
  }

  /// The roundings of a product follow the order of its factors.
  [[nodiscard]] constexpr bool has_reproducible_mode() const { return method != Method::products; }
  /// Whether nothing is rounded on the way, so that it needs no accumulator.
  [[nodiscard]] constexpr bool is_exact() const {
    return yield != Yield::total && yield != Yield::real;
  }
};

// An operation without a row does not compile.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"

/// A row without a name for a code that no operation has.
constexpr OperationRow operation_row(Op op) {
  using enum Yield;
  using enum Method;
  switch (op) {
    case Op::sum:
      return {.name = "sum", .summary = "The sum.", .yield = total, .takes_weights = true};
    case Op::prod:
      return {"prod", "The product.", total, products};
    case Op::min:
      return {.name = "min",
              .summary = "The least element.",
              .yield = extreme,
              .method = extremes,
              .seeks_lowest = true};
    case Op::max:
      return {"max", "The greatest element.", extreme, extremes};
    case Op::absmax:
      return {"absmax", "The greatest magnitude.", extreme, extremes, Term::magnitude};
    case Op::mean:
      return {.name = "mean", .summary = "The mean.", .averages = true, .takes_weights = true};
    case Op::norm1:
      return {.name = "norm1",
              .summary = "The sum of the magnitudes.",
              .yield = total,
              .term = Term::magnitude};
    case Op::norm2:
      return {.name = "norm2",
              .summary = "The Euclidean norm.",
              .term = Term::square,
              .then = Then::root};
    case Op::prod_nonzero:
      return {"prod_nonzero", "The product of the non-zero elements.", total, products,
              Term::nonzero};
    case Op::argmin:
      return {.name = "argmin",
              .summary = "The index of the least element.",
              .yield = index,
              .method = extremes,
              .seeks_lowest = true};
    case Op::argmax:
      return {"argmax", "The index of the greatest element.", index, extremes};
    case Op::sumsq:
      return {.name = "sumsq",
              .summary = "The sum of the squares.",
              .yield = total,
              .term = Term::square};
    case Op::logsum:
      return {.name = "logsum", .summary = "The logarithm of the sum.", .then = Then::logarithm};
    case Op::logsumexp:
      return {.name = "logsumexp",
              .summary = "The logarithm of the sum of exponentials.",
              .method = logsumexp};
    case Op::var:
      return {.name = "var", .summary = "The variance.", .method = variance, .takes_weights = true};
    case Op::std:
      return {.name = "std",
              .summary = "The standard deviation.",
              .method = variance,
              .then = Then::root,
              .takes_weights = true};
    case Op::all:
      return {.name = "all",
              .summary = "Whether no element is zero.",
              .yield = truth,
              .method = logic,
              .seeks_lowest = true};
    case Op::any:
      return {"any", "Whether any element is not zero.", truth, logic};
    case Op::count_nonzero:
      return {"count_nonzero", "The number of non-zero elements.", count, logic, Term::nonzero};
    case Op::count:
      return {"count", "The number of elements that are not left out.", count, logic};
    case Op::rms:
      return {.name = "rms",
              .summary = "The root of the mean of the squares.",
              .term = Term::square,
              .averages = true,
              .then = Then::root};
  }
  return {};
}

#pragma GCC diagnostic pop

inline constexpr auto all_ops = named_values<Op, operation_row>();

/// Refuses a code that no operation has.
const OperationRow& row_of(Op op);

/// Such as "min, max and absmax".
std::string names_of_operations(bool (*chosen)(const OperationRow&));

}  // namespace dynreduce
