#include "backend/cpu/cpu_kernel.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cfenv>
#include <csetjmp>
#include <exception>
#include <utility>

#include "core/interruption.hpp"
#include "kernel_templates/cpu/geometry.h"

namespace dynreduce {
namespace {

/// While it lives, the thread keeps subnormals, rounds to nearest and traps nothing, whatever the
/// application has set.
class StandardArithmetic {
 public:
  StandardArithmetic(const StandardArithmetic&) = delete;
  StandardArithmetic& operator=(const StandardArithmetic&) = delete;
#if defined(__x86_64__)
  // <cfenv> would also save the x87 unit, which takes longer than a small reduction.
  StandardArithmetic() { __builtin_ia32_ldmxcsr(all_exceptions_masked); }
  ~StandardArithmetic() { __builtin_ia32_ldmxcsr(saved_); }

 private:
  static constexpr unsigned all_exceptions_masked = 0x1f80;
  unsigned saved_ = __builtin_ia32_stmxcsr();
#elif defined(__aarch64__)
  // <cfenv> would keep the bits that it does not know, such as the one for default NaNs.
  StandardArithmetic() {
    asm volatile("mrs %0, fpcr" : "=r"(saved_));
    set_control(0);
  }
  ~StandardArithmetic() { set_control(saved_); }

 private:
  static void set_control(std::uint64_t bits) {
    asm volatile("msr fpcr, %0" : : "r"(bits) : "memory");
  }

  std::uint64_t saved_ = 0;
#else
  StandardArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~StandardArithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
#endif
};

/// What the threads of one launch share.
class RunningLaunch {
 public:
  /// `parts` is 0 where the kernel takes plain numbers of tasks.
  RunningLaunch(KernelFunction entry, const void* arguments, std::uint32_t parts)
      : entry_(entry), arguments_(arguments), parts_(parts) {}

  void run(std::uint32_t first, std::uint32_t last) {
    // A launch's first task needs no check, so a launch of one task never reads the clock.
    if ((first != 0 || last == 0) && !goes_on()) return;
    const StandardArithmetic arithmetic;
    Share share;
    share.launch = this;
    // A signal handler that runs at a checkpoint may launch too.
    Share* const outer = std::exchange(share_of_thread, &share);
    if (setjmp(share.exit) == 0) run_tasks(first, last);
    share_of_thread = outer;
  }

  /// Kernels call it from within a task; see kernel_templates/cpu/checkpoints.h.
  static void checkpoint() {
    if (!share_of_thread->launch->goes_on()) std::longjmp(share_of_thread->exit, 1);
  }

  void throw_if_interrupted() const {
    if (interruption_) std::rethrow_exception(interruption_);
  }

 private:
  struct Share {
    RunningLaunch* launch;
    std::jmp_buf exit;
  };

  [[gnu::noinline]] void run_tasks(std::uint32_t first, std::uint32_t last) {
    for (std::uint32_t task = first; task < last && (task == first || goes_on()); ++task) {
      entry_(arguments_, parts_ == 0 ? task : part_numbered(task));
    }
  }

  [[nodiscard]] std::uint32_t part_numbered(std::uint32_t number) const {
    return std::bit_cast<std::uint32_t>(
        kernels::cpu::TaskPart{.task = static_cast<std::uint16_t>(number / parts_),
                               .part = static_cast<std::uint8_t>(number % parts_),
                               .parts = static_cast<std::uint8_t>(parts_)});
  }

  /// Only the thread that launched can be interrupted. Workers learn of it through `stopped_`.
  bool goes_on() {
    if (stopped_.load(std::memory_order_relaxed)) return false;
    if (!Interruptible::is_this_thread()) return true;
    try {
      // A signal handler must not change how the rest of the task rounds.
      const StandardArithmetic arithmetic;
      check_interruption();
      return true;
    } catch (...) {
      interruption_ = std::current_exception();
      stopped_ = true;
      return false;
    }
  }

  static inline thread_local Share* share_of_thread = nullptr;

  KernelFunction entry_;
  const void* arguments_;
  std::uint32_t parts_;
  std::atomic<bool> stopped_ = false;
  std::exception_ptr interruption_;
};

/// The number of parts with which the last thread should finish soonest.
std::uint32_t parts_for(const LaunchShape& shape, int threads) {
  // The narrowest parts take about this share longer to read than whole tasks do.
  constexpr double most_loss = 0.4;
  // Threads do not keep pace, so one is about this share of a part behind.
  constexpr double lag = 0.25;
  if (threads == 1 || shape.most_parts == 1) return 1;
  const auto time_with = [&](std::uint32_t parts) {
    const std::uint32_t rounds = (shape.grid[0] * parts + threads - 1) / threads;
    return (rounds + lag) / parts * (1 + most_loss * (parts - 1) / (shape.most_parts - 1));
  };
  std::uint32_t best = 1;
  for (std::uint32_t parts = 2; parts <= shape.most_parts; ++parts) {
    if (time_with(parts) < time_with(best)) best = parts;
  }
  return best;
}

}  // namespace

CpuKernel::CpuKernel(const Binary& binary, ThreadPool& pool, const ThreadLimit& limit)
    : object_(std::in_place, binary),
      entry_(reinterpret_cast<KernelFunction>(object_->symbol(std::string(kernel_entry)))),
      pool_(pool),
      limit_(limit) {
  // Kernels whose tasks are always short have none.
  if (void* const variable = object_->find("dynreduce_checkpoint")) {
    *static_cast<void (**)()>(variable) = RunningLaunch::checkpoint;
  }
}

void CpuKernel::checkpoint() { RunningLaunch::checkpoint(); }

void CpuKernel::launch(const LaunchShape& shape, std::span<const std::byte> arguments,
                       Stream /*stream*/) const {
  const int threads = shape.grid[0] > 1 || shape.most_parts > 1 ? limit_.now() : 1;
  const std::uint32_t parts = parts_for(shape, threads);
  RunningLaunch running(entry_, arguments.data(), shape.most_parts > 1 ? parts : 0);
  const std::uint32_t tasks = shape.tasks_claim_work
                                  ? std::min<std::uint32_t>(shape.grid[0], threads)
                                  : shape.grid[0] * parts;
  pool_.run(threads, tasks,
            [&running](std::uint32_t first, std::uint32_t last) { running.run(first, last); });
  running.throw_if_interrupted();
}

}  // namespace dynreduce
