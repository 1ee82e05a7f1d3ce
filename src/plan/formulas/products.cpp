#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

Formula product_formula(const Subject& subject, bool /*wide*/) {
  constexpr std::string_view header = "ops/products.h";
  if (is_float(subject.spec.accumulator)) {
    return {
        header, {"ScaledProduct<Element, term == Term::nonzero>"}, words(2, 8), {7, 10, 14, 20}};
  }
  if (subject.spec.wraps) {
    return {header,
            {"WrappingProduct<Element, Accumulator, term == Term::nonzero>"},
            words(1, 8),
            {5, 0, 4, 2}};
  }
  return {header, {"WholeProduct<term == Term::nonzero>"}, words(2, 8), {11, 0, 6, 20}};
}

Record product_record(const Subject& subject) {
  if (is_float(subject.spec.recorded)) return {"states/record.h", {"states::PlainRecord<Own>"}, 16};
  return whole_record(subject, {"states::WholeProductRecord<Recorded>"}, 16);
}

}  // namespace

const Describer products{product_formula, product_record};

}  // namespace dynreduce::formulas
