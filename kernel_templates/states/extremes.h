#pragma once

#include "kernel_templates/ops/extremes.h"
#include "kernel_templates/states/record.h"

namespace dynreduce::kernels::states {

/// Rule is the input's own. Key is double, i64 or u64.
template <class Rule, class Key>
struct ExtremeRecord {
  struct State {
    Key key;
    /// Negative if there was no element. 0 if no index is asked for, or all elements were omitted.
    i64 index;
  };

  DR_FUNCTION static State identity() { return {0, -1}; }

  template <class Own, class OwnState>
  DR_FUNCTION static State from(OwnState own, const Origin& origin) {
    if constexpr (requires { own.any_selected; }) {
      return own.any_selected != 0 ? from<Own>(own.inner, origin) : identity();
    } else if constexpr (requires { own.position; }) {
      const auto found = LocatedExtreme<Rule, decltype(own.position)>::finish(own, origin.summary);
      if (found.index == no_index) return identity();
      const bool omitted = Rule::omits_nan && is_nan(found.value);
      return {key_of(found.value),
              omitted ? 0 : static_cast<i64>(origin.global_index(found.index))};
    } else {
      return {key_of(own), 0};
    }
  }

  DR_FUNCTION static State merge(State a, State b, bool last_wins) {
    if (a.index < 0) return b;
    if (b.index < 0) return a;
    const Key best = Wide::best(a.key, b.key);
    const i64 of_equals = last_wins ? larger(a.index, b.index) : smaller(a.index, b.index);
    return {best, !is_best(a.key, best) ? b.index : !is_best(b.key, best) ? a.index : of_equals};
  }

  DR_FUNCTION static Key finish(State state, const Summary&) {
    return state.index < 0 ? static_cast<Key>(Rule::worst()) : state.key;
  }

 private:
  using Wide =
      Order<Key, Rule::seeks_smallest ? Seek::smallest : Seek::largest, Rule::omits_nan, true>;

  DR_FUNCTION static Key key_of(typename Rule::Key own) {
    if constexpr (is_same<Key, double>) {
      if (is_nan(own)) return quiet_nan<double>();
    }
    return static_cast<Key>(own);
  }

  DR_FUNCTION static bool is_best(Key key, Key best) {
    return key == best || (is_nan(key) && is_nan(best));
  }
};

template <class Extreme>
struct WithIndex : Extreme {
  DR_FUNCTION static auto finish(typename Extreme::State state, const Summary& summary) {
    const auto value = Extreme::finish(state, summary);
    return Located<decltype(+value)>{value, static_cast<u64>(state.index)};
  }
};

template <class Extreme>
struct OnlyIndex : Extreme {
  static constexpr bool unscaled = true;

  DR_FUNCTION static i64 finish(typename Extreme::State state, const Summary&) {
    return state.index;
  }
};

}  // namespace dynreduce::kernels::states
