#pragma once

#include <pthread.h>

#include <memory>
#include <shared_mutex>

namespace dynreduce {

/// The process's one mutex for a purpose, which any type can name. A fork waits until no thread
/// holds it, so the child finds whatever it guards at rest. Never hold two of these at once.
template <class Purpose>
class ForkSafeMutex {
 public:
  static std::shared_mutex& get() {
    static_cast<void>(registration);  // A template's member exists only if it is named.
    return mutex;
  }

 private:
  static inline std::shared_mutex mutex;
  // The child cannot unlock: the mutex knows its holder by a thread ID, which a fork changes.
  static inline const int registration = pthread_atfork(
      [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { std::construct_at(&mutex); });
};

}  // namespace dynreduce
