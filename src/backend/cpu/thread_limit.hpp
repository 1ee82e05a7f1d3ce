// How many threads a CPU reduction may use.
#pragma once

#include <optional>
#include <string>

namespace dynreduce {

/// What the tightest CPU quota of this process's cgroups pays for, rounded up so that all of it can
/// be used. `root` is the folder that holds proc/ and sys/.
std::optional<int> processors_in_quota(const std::string& root);

/// The processors that this thread may run on, or those in the quota if they are fewer.
int usable_processors(const std::string& root = "");

/// From now on `limit` takes the place of OMP_NUM_THREADS, or with null no longer does. It is for a
/// library such as PyTorch, which starts from that variable and lets the program change the number.
void follow_thread_limit(int (*limit)());

/// The limits that the environment sets when this is made.
class ThreadLimit {
 public:
  /// Refuses a bad DYNREDUCE_THREADS. OpenMP's variables are not ours, so a bad one only warns.
  explicit ThreadLimit(int processors = usable_processors());

  /// For a launch that the calling thread makes now.
  [[nodiscard]] int now() const;

 private:
  /// From DYNREDUCE_THREADS, which overrides everything. 0 if it is not set.
  int chosen_;
  int most_;
  int openmp_threads_;
};

}  // namespace dynreduce
