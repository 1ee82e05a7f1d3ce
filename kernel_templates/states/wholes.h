// The records of integer sums and products. They never wrap, so any type of output can finish them.
#pragma once

#include "kernel_templates/ops/products.h"
#include "kernel_templates/ops/whole_sums.h"
#include "kernel_templates/states/record.h"

namespace dynreduce::kernels::states {

/// The first word has the type Low, which is i64 or u64. The others count the multiples of 2^64
/// that the sum has beyond it, so they are zero wherever it fits.
template <class Low, int Words>
struct WholeSumRecord {
  using State = LongInteger<Words>;

  DR_FUNCTION static State identity() { return {}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin&) {
    if constexpr (requires { own.words; }) {
      State sum{};
      DR_UNROLL for (u32 i = 0; i < sizeof own / 8; ++i)
        sum.words[i] = own.words[i];
      return recorded(sum);
    } else {
      return {{own}};
    }
  }

  DR_FUNCTION static State merge(State a, State b) { return recorded(sum_in(a) + sum_in(b)); }

  DR_FUNCTION static auto finish(State state, const Summary&) { return sum_in(state).result(); }

 private:
  DR_FUNCTION static u64 borrow(const State& state) {
    return is_signed<Low> ? state.words[0] >> 63 : 0;
  }

  DR_FUNCTION static State recorded(State sum) {
    sum.words[1] += borrow(sum);
    return sum;
  }
  DR_FUNCTION static State sum_in(State record) {
    record.words[1] -= borrow(record);
    return record;
  }
};

/// A `real` of 0 stands for the product that the bits give as a Low.
template <class Low>
struct WholeProductRecord {
  using Op = WholeProduct<false>;
  using State = Op::State;

  DR_FUNCTION static State identity() { return {1, 0}; }

  template <class Own>
  DR_FUNCTION static State from(typename Own::State own, const Origin&) {
    return {own.bits, own.real};
  }

  DR_FUNCTION static State merge(State a, State b) { return Op::merge(filled(a), filled(b)); }

  DR_FUNCTION static auto finish(State state, const Summary& summary) {
    return Op::finish(filled(state), summary);
  }

 private:
  DR_FUNCTION static State filled(State state) {
    if (state.real == 0) state.real = static_cast<double>(static_cast<Low>(state.bits));
    return state;
  }
};

/// For the one type of output in which an integer sum or product wraps.
template <class Record, class Out>
struct Wrapped : Record {
  DR_FUNCTION static Out finish(typename Record::State state, const Summary& summary) {
    return static_cast<Out>(Record::finish(state, summary).bits);
  }
};

}  // namespace dynreduce::kernels::states
