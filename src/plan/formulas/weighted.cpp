// Sums, means and variances with weights or a factor.
#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

bool is_variance(const Subject& subject) { return subject.row.method == Method::variance; }

bool has_range_of_float(Type type) { return type == Type::f32 || type == Type::bf16; }

Formula products_formula(const Subject& subject) {
  constexpr std::string_view header = "ops/weighted.h";
  if (subject.spec.wraps) {
    return {header, {"WrappingProducts<Element, Weight, Accumulator>"}, words(1, 8), {3, 2, 2, 2}};
  }
  if (!is_float(subject.spec.accumulator))
    return {header, {"WholeProducts"}, words(3, 8), {24, 0, 6, 24}};
  // A mean is no larger than its values, whereas a sum must allow for products that cancel.
  const bool is_sum = !subject.row.averages;
  constexpr std::string_view signed_header = "ops/signed_products.h";
  const Type values = subject.elements.type;
  const Type weights = subject.elements.weights.value_or(values);
  if (subject.elements.reproducible) {
    const double per_element = size_of(values) == 8 || size_of(weights) == 8 ? 70 : 50;
    return {is_sum ? signed_header : header,
            {is_sum ? "SignedBinnedProducts" : "BinnedProducts"},
            {48, 8},
            {per_element, 24, 30, 40}};
  }
  if (values == Type::f64 || weights == Type::f64) {
    if (is_sum) return {signed_header, {"SignedDoubleProducts"}, words(3, 8), {2, 16, 10, 44}};
    return {header, {"DoubleProducts"}, words(3, 8), {2, 16, 6, 38}};
  }
  if (is_sum && has_range_of_float(values) && has_range_of_float(weights)) {
    return {signed_header,
            {"SignedProducts<Element, Weight, Accumulator>"},
            words(2, 8),
            {subject.cost(), 8, 3, 16}};
  }
  return {
      header, {"Products<Element, Weight, Accumulator>"}, words(1, 8), {subject.cost(), 8, 2, 12}};
}

Formula weighted_formula(const Subject& subject, bool /*wide*/) {
  Formula formula = products_formula(subject);
  Effort& effort = formula.effort;
  if (is_variance(subject)) {
    formula = {"ops/weighted_variance.h",
               {"WeightedVariance<Accumulator>"},
               words(6, 8),
               {30, 130, 90, 70}};
  } else if (subject.row.averages) {
    formula.type.within("WeightedMean");
    formula.state.bytes *= 2;
    effort = {2 * effort.per_element, 2 * effort.per_tile, 2 * effort.per_merge,
              effort.per_output + 60};
  }
  formula.type.within("Weighted", "weights_array, omits_nan_weights");
  if (subject.row.then == Then::root) formula.type.within("SquareRoot");
  return formula;
}

Record products_record(const Subject& subject) {
  if (!is_float(subject.spec.recorded))
    return whole_record(subject, {"states::WholeSumRecord<u64, 3>"}, 24);
  const i64 total_bytes = subject.records_floats() ? 8 : 48;
  if (subject.row.averages) {
    if (subject.elements.reproducible) return {"", {"states::BinsRecord<BinnedProducts, 3>"}, 48};
    return {"", {"states::SquaresRecord<Recorded>"}, total_bytes};
  }
  if (subject.elements.reproducible)
    return {"", {"states::BinsRecord<SignedBinnedProducts, 3>"}, 48};
  return {"", {"states::SignedProductsRecord<Recorded>"}, total_bytes + 8};
}

Record weighted_record(const Subject& subject) {
  Record record = products_record(subject);
  if (is_variance(subject)) {
    record = {"", {"states::WeightedVarianceRecord<Recorded>"}, 64};
  } else if (subject.row.averages) {
    record.type.within("states::WeightedMeanRecord");
    record.bytes *= 2;
  }
  if (subject.row.then == Then::root) record.type.within("SquareRoot");
  record.header = "states/weighted.h";
  return record;
}

}  // namespace

const Describer weighted{weighted_formula, weighted_record};

}  // namespace dynreduce::formulas
