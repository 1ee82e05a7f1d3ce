#include "backend/abandonable_compiler.hpp"

#include <unistd.h>

#include <future>
#include <system_error>
#include <thread>
#include <utility>

#include "core/blocked_signals.hpp"
#include "core/interruption.hpp"

namespace dynreduce {
namespace {

/// The compiles that a thread has walked away from. It waits for them when it ends, since exit()
/// would destroy the vendor's globals under them. exit() destroys a thread's objects before any
/// global, and a process that a signal ends waits for nothing.
class AbandonedCompiles {
 public:
  AbandonedCompiles() = default;
  AbandonedCompiles(const AbandonedCompiles&) = delete;
  AbandonedCompiles& operator=(const AbandonedCompiles&) = delete;
  ~AbandonedCompiles() {
    // A forked child lacks the threads.
    for (const Compile& compile : compiles_) {
      if (compile.process == getpid()) compile.binary.wait();
    }
  }

  void add(std::future<Binary> binary) {
    std::erase_if(compiles_, [](const Compile& compile) {
      return compile.binary.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    compiles_.push_back({getpid(), std::move(binary)});
  }

 private:
  struct Compile {
    pid_t process;
    std::future<Binary> binary;
  };

  std::vector<Compile> compiles_;
};

class AbandonableCompiler final : public Compiler {
 public:
  explicit AbandonableCompiler(std::unique_ptr<Compiler> inner) : inner_(std::move(inner)) {}

  [[nodiscard]] std::string version() const override { return inner_->version(); }
  [[nodiscard]] std::vector<std::string> options() const override { return inner_->options(); }
  [[nodiscard]] std::optional<KernelResources> resources(const Binary& binary) const override {
    return inner_->resources(binary);
  }

  [[nodiscard]] Binary compile(const std::string& source) const override {
    if (!Interruptible::is_this_thread()) return inner_->compile(source);
    std::packaged_task<Binary()> task([inner = inner_, source] { return inner->compile(source); });
    std::future<Binary> binary = task.get_future();
    try {
      const BlockedSignals blocked;
      std::thread([task = std::move(task)]() mutable {
        task.make_ready_at_thread_exit();
      }).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads.
      return inner_->compile(source);
    }
    try {
      wait_interruptibly(binary);
    } catch (...) {
      thread_local AbandonedCompiles abandoned;
      abandoned.add(std::move(binary));
      throw;
    }
    return binary.get();
  }

 private:
  /// Shared with the compiles, which may outlive the engine.
  std::shared_ptr<const Compiler> inner_;
};

}  // namespace

std::unique_ptr<Compiler> abandonable(std::unique_ptr<Compiler> compiler) {
  return std::make_unique<AbandonableCompiler>(std::move(compiler));
}

}  // namespace dynreduce
