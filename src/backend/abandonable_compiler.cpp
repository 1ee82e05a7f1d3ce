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
      AbandonedCompiles::of_this_thread().add(std::move(binary));
      throw;
    }
    return binary.get();
  }

 private:
  /// Shared with the compiles, which may outlive the engine.
  std::shared_ptr<const Compiler> inner_;
};

}  // namespace

AbandonedCompiles& AbandonedCompiles::of_this_thread() {
  thread_local AbandonedCompiles abandoned;
  return abandoned;
}

AbandonedCompiles::~AbandonedCompiles() {
  // A forked child lacks the threads.
  for (const Compile& compile : compiles_) {
    if (compile.process == getpid()) compile.binary.wait();
  }
}

void AbandonedCompiles::add(std::future<Binary> binary) {
  std::erase_if(compiles_, [](const Compile& compile) {
    return compile.binary.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  compiles_.push_back({getpid(), std::move(binary)});
}

void AbandonedCompiles::take_over(AbandonedCompiles other) {
  for (Compile& compile : other.compiles_) add(std::move(compile.binary));
  other.compiles_.clear();
}

std::unique_ptr<Compiler> abandonable(std::unique_ptr<Compiler> compiler) {
  return std::make_unique<AbandonableCompiler>(std::move(compiler));
}

}  // namespace dynreduce
