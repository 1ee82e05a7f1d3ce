#include "plan/formulas/describer.hpp"

namespace dynreduce::formulas {
namespace {

Formula logsumexp_formula(const Subject& subject, bool /*wide*/) {
  if (subject.elements.reproducible) {
    const bool single = subject.spec.accumulator == Type::f32;
    return {"ops/binned_logsumexp.h",
            {"BinnedLogSumExp<Accumulator>"},
            {single ? 40 : 64, 8},
            single ? Effort{23, 30, 64, 100} : Effort{90, 60, 180, 280}};
  }
  const double exponential = subject.spec.accumulator == Type::f32 ? 6 : 44;
  return {"ops/logsumexp.h",
          {"LogSumExp<Accumulator>"},
          words(3, subject.accumulator_bytes()),
          {exponential + 4, exponential + 2, 2 * exponential + 14, exponential + 44}};
}

Record logsumexp_record(const Subject& subject) {
  return {"states/logsumexp.h",
          {"states::LogSumExpRecord"},
          24,
          subject.records_floats() ? 0b11U : 0b111U};
}

}  // namespace

const Describer logsumexp{logsumexp_formula, logsumexp_record};

}  // namespace dynreduce::formulas
