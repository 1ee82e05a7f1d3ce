// Joins the states of threads that hold consecutive parts of one segment. Each part links to the
// thread with the part before it. A wave follows the links among its own lanes by doubling, and
// whoever wants a total then takes one step for each wave.
//
// Waves of 4, and a segment whose parts are with the threads 1 to 6:
//
//   thread        0  1  2    3    | 4  5    6
//   link before   -  -  1    2    | 3  4    5
//   link after    -  -  -    -    | 3  3    3
//   then holds    0  1  1-2  1-3  | 4  4-5  4-6
#pragma once

#include "kernel_templates/gpu/combine.h"

namespace dynreduce::kernels::gpu::ragged {

/// The link of a segment's first part. Any negative number serves.
inline constexpr i32 no_link = -1;

template <class Merger>
class Scan {
 public:
  using States = typename Merger::States;

  /// Both are in shared memory, with an entry for each thread.
  DR_FUNCTION Scan(States* parts, i32* links) : parts_(parts), links_(links) {}

  /// The whole block calls, and leaves through a barrier. Links point to lower threads. It
  /// widens the thread's part as far as its wave reaches, and returns the link that is left.
  DR_FUNCTION i32 join(States& states, i32 link) const {
    const u32 thread = platform::thread_index();
    const auto first = static_cast<i32>(thread - thread % platform::wave_width);
    DR_ROLLED while (platform::count_in_wave(link >= first) != 0) {
      const bool is_near = link >= first;
      const u32 distance = is_near ? thread ^ link : 0;
      const States earlier = exchanged(states, distance);
      link = exchanged(link, distance);
      if (is_near) states = Merger::merge(earlier, states);
    }
    parts_[thread] = states;
    links_[thread] = link;
    platform::barrier();
    return link;
  }

  /// Merges into `states` the part of the thread `link`, and all parts before that.
  [[nodiscard]] DR_FUNCTION States completed(States states, i32 link) const {
    DR_ROLLED for (; link >= 0; link = links_[link])
      states = Merger::merge(parts_[link], states);
    return states;
  }

 private:
  States* parts_;
  i32* links_;
};

}  // namespace dynreduce::kernels::gpu::ragged
