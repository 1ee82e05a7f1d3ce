// Sums, means and variances with weights or a factor.
#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

bool is_variance(const Subject& subject) { return subject.row.method == Method::variance; }

bool is_long_integer(Type type) { return !is_float(type) && size_of(type) == 8; }

Type weights_of(const Subject& subject) { return subject.elements.weights.value_or(Type::f32); }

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
  const Type weights = weights_of(subject);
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

Formula weighted_mean_formula(const Subject& subject) {
  constexpr std::string_view long_header = "ops/weighted_long_means.h";
  const Type values = subject.elements.type;
  const Type weights = weights_of(subject);
  const bool splits = is_long_integer(values);
  if (!is_float(values) && !is_float(weights) && (splits || is_long_integer(weights)))
    return {long_header, {"WholeWeightedMean"}, words(6, 8), {34, 0, 12, 110}};
  Formula formula = products_formula(subject);
  if (splits) formula.header = long_header;
  formula.type.within(splits ? "SplitWeightedMean" : "WeightedMean");
  const int totals = splits ? 3 : 2;
  formula.state.bytes *= totals;
  Effort& effort = formula.effort;
  effort = {totals * effort.per_element + (splits ? 12 : 0), totals * effort.per_tile,
            totals * effort.per_merge, effort.per_output + 60};
  return formula;
}

Formula weighted_variance_formula(const Subject& subject) {
  return {"ops/weighted_variance.h",
          {"WeightedVariance<Accumulator>"},
          words(6, 8),
          {weights_of(subject) == Type::f64 ? 50.0 : 30.0, 130, 90, 70}};
}

Formula weighted_formula(const Subject& subject, bool /*wide*/) {
  Formula formula = is_variance(subject)   ? weighted_variance_formula(subject)
                    : subject.row.averages ? weighted_mean_formula(subject)
                                           : products_formula(subject);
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
    const bool mixed = !subject.records_floats();
    record.type.within(mixed ? "states::MixedWeightedMeanRecord" : "states::WeightedMeanRecord");
    record.bytes = 2 * record.bytes + (mixed ? 48 : 0);
  }
  if (subject.row.then == Then::root) record.type.within("SquareRoot");
  record.header = "states/weighted.h";
  return record;
}

}  // namespace

const Describer weighted{weighted_formula, weighted_record};

}  // namespace dynreduce::formulas
