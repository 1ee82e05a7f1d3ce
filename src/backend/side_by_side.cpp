#include "backend/side_by_side.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <future>
#include <optional>
#include <system_error>
#include <vector>

#include "backend/abandonable_compiler.hpp"
#include "backend/cpu/thread_limit.hpp"
#include "core/blocked_signals.hpp"
#include "core/interruption.hpp"

namespace dynreduce {
namespace {

class SharedItems {
 public:
  SharedItems(std::size_t count, const std::function<void(std::size_t)>& work)
      : count_(count), work_(work) {}

  void take_until_done() {
    noting_failure([&] {
      for (std::size_t item = next_++; item < count_ && !failed_.test(); item = next_++) {
        work_(item);
        check_interruption();
      }
    });
  }

  /// For a further thread, which can be interrupted by any other's failure.
  AbandonedCompiles assist(bool interruptibly) {
    thread_local const SharedItems* assisted = nullptr;
    assisted = this;
    std::optional<Interruptible> interruptible;
    if (interruptibly) {
      interruptible.emplace([] {
        if (assisted->failed_.test()) throw CalledOff();
      });
    }
    take_until_done();
    return std::move(AbandonedCompiles::of_this_thread());
  }

  void noting_failure(const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      if (!failed_.test_and_set()) failure_ = std::current_exception();
    }
  }

  void throw_any_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  struct CalledOff : std::exception {};

  std::size_t count_;
  const std::function<void(std::size_t)>& work_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic_flag failed_;
  std::exception_ptr failure_;
};

}  // namespace

void side_by_side(std::size_t count, const std::function<void(std::size_t)>& work) {
  SharedItems items(count, work);
  const std::size_t threads = count < 2 ? 1 : std::min<std::size_t>(count, usable_processors());
  std::vector<std::future<AbandonedCompiles>> assistants;
  try {
    const BlockedSignals blocked;
    while (assistants.size() + 1 < threads) {
      assistants.push_back(std::async(std::launch::async, &SharedItems::assist, &items,
                                      Interruptible::is_this_thread()));
    }
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  items.take_until_done();
  for (std::future<AbandonedCompiles>& assistant : assistants) {
    items.noting_failure([&] { wait_interruptibly(assistant); });
    AbandonedCompiles::of_this_thread().take_over(assistant.get());
  }
  items.throw_any_failure();
}

}  // namespace dynreduce
