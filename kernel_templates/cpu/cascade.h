#pragma once

#include "kernel_templates/cpu/checkpoints.h"
#include "kernel_templates/cpu/states.h"

namespace dynreduce::kernels::cpu {

/// A span's states, with rounding errors that grow with the logarithm of the length. Like a digit
/// of a counter, a level that is full is merged into the next and starts afresh.
template <class Reducer>
class Cascade {
 public:
  using State = typename Reducer::State;
  /// The spare block takes what whole blocks read past the last lane, and keeps the fields' arrays
  /// out of each other's cache sets.
  static constexpr i64 pitch = max_lanes(sizeof(State)) + block_lanes;

  DR_FUNCTION void start(i64 lanes) {
    checkpoints_.before(lanes * steps_between_carries);
    resume(lanes);
    clear<Reducer>(lowest(), lanes + block_lanes);
  }

  /// After `settle`, it goes on from the lowest level's first lanes.
  DR_FUNCTION void resume(i64 lanes) {
    lanes_ = lanes;
    additions_ = 0;
    levels_ = 1;
  }

  /// Where tiles are added.
  [[nodiscard]] DR_FUNCTION States<State> lowest() { return level(0); }

  /// Call it before each addition to the lowest level.
  DR_FUNCTION void make_room() {
    if (additions_ % cascade_radix == 0 && additions_ > 0) carry();
    ++additions_;
  }

  /// Leaves everything in the lowest level.
  DR_FUNCTION void settle() {
    for (int i = 1; i < levels_; ++i) merge_into<Reducer>(lowest(), level(i), 0, lanes_);
  }

 private:
  static constexpr i64 steps_between_carries = i64{cascade_radix} * tile_steps;

  DR_FUNCTION States<State> level(int i) { return {bytes_[i], pitch}; }

  DR_SHARED void carry() {
    checkpoints_.before(lanes_ * steps_between_carries);
    u64 digits = additions_;
    for (int i = 1; i < cascade_levels && digits % cascade_radix == 0; ++i) {
      if (i == levels_) clear<Reducer>(level(levels_++), lanes_);
      merge_into<Reducer>(level(i), level(i - 1), 0, lanes_);
      clear<Reducer>(level(i - 1), lanes_);
      digits /= cascade_radix;
    }
  }

  alignas(64) u8 bytes_[cascade_levels][pitch * sizeof(State)];
  i64 lanes_;
  u64 additions_;
  int levels_;
  Checkpoints checkpoints_;
};

}  // namespace dynreduce::kernels::cpu
