// Makes the Finishers of any operation or record, and the RecordRoutines of any record.
#pragma once

#include "general_path/loops/lanes.hpp"
#include "kernel_templates/ops/finishes.h"
#include "kernel_templates/states/wholes.h"

namespace dynreduce::kernels::loops {

/// Scales, converts and stores. results.cpp has it for each type that `widest` gives.
template <class Result>
void write_results(const Result* results, int count, const Target& target);

/// Every conversion gives the same for a plain number and for this.
template <class Result>
DR_FUNCTION auto widest(Result result) {
  if constexpr (is_same<Result, float>) {
    return static_cast<double>(result);
  } else if constexpr (is_same<Result, i32> || is_same<Result, u32>) {
    return static_cast<i64>(result);
  } else {
    return result;
  }
}

/// Writes `result_of(i)` for each i below `count`.
template <class ResultOf>
DR_FUNCTION void write_each(int count, const Target& target, const ResultOf& result_of) {
  // In a union, so that nothing is initialised.
  union Results {
    DR_FUNCTION Results() {}  // NOLINT(modernize-use-equals-default)
    decltype(widest(result_of(0))) at[most_finished];
  } results;
  DR_ROLLED for (int i = 0; i < count; ++i)
    results.at[i] = widest(result_of(i));
  write_results(results.at, count, target);
}

template <class Op>
DR_FUNCTION auto finished(const void* states, int i, const Ending& ending) {
  return Op::finish(static_cast<const typename Op::State*>(states)[i],
                    {ending.counts[i], ending.backwards, ending.correction});
}

template <class Op>
void finish_values(const void* states, int count, const Ending& ending, const Target& target) {
  write_each(count, target, [&](int i) DR_LAMBDA { return finished<Op>(states, i, ending); });
}

template <class Op>
inline constexpr Finishers finishers_of{finish_values<Op>, nullptr};

template <class Record>
void clear_record(void* record) {
  *static_cast<typename Record::State*>(record) = Record::identity();
}

template <class Own, class Record>
void record_from(const void* state, std::uint64_t count, const states::Geometry& geometry,
                 void* record) {
  const states::Origin origin{{count, geometry.map.totals.backwards != 0, 0}, geometry};
  *static_cast<typename Record::State*>(record) =
      Record::template from<Own>(*static_cast<const typename Own::State*>(state), origin);
}

template <class Record>
void merge_records(void* record, const void* other, bool last_wins) {
  auto& a = *static_cast<typename Record::State*>(record);
  const auto& b = *static_cast<const typename Record::State*>(other);
  if constexpr (requires { Record::merge(a, b, last_wins); }) {
    a = Record::merge(a, b, last_wins);
  } else {
    a = Record::merge(a, b);
  }
}

/// Own is the operation whose states become records.
template <class Own, class Record>
RecordRoutines records_of(Finishers finish) {
  return {clear_record<Record>, record_from<Own, Record>, merge_records<Record>, finish};
}

template <class Own, class Record>
RecordRoutines records_of() {
  return records_of<Own, Record>(finishers_of<Record>);
}

/// Op's own finish, or for norm2 and std its root.
template <class Op>
Finishers perhaps_root_of(const Subject& subject) {
  return row_of(subject.spec.op).then == Then::root ? finishers_of<SquareRoot<Op>>
                                                    : finishers_of<Op>;
}

/// For an integer sum or product that keeps all its bits. Only its default output wraps.
template <class Op>
Finishers wholes_of(const Subject& subject) {
  if (!subject.spec.wraps) return finishers_of<Op>;
  return subject.spec.accumulator == Type::i64 ? finishers_of<states::Wrapped<Op, i64>>
                                               : finishers_of<states::Wrapped<Op, u64>>;
}

template <class Own, class Record>
RecordRoutines whole_records(const Subject& subject) {
  return records_of<Own, Record>(wholes_of<Record>(subject));
}

}  // namespace dynreduce::kernels::loops
