#include "jit/kernel_store.hpp"

#include <unistd.h>

#include <chrono>
#include <future>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <utility>

#include "core/errors.hpp"
#include "jit/forgiving_database.hpp"
#include "jit/fork_safe_mutex.hpp"
#include "jit/kernel_source.hpp"

namespace dynreduce {
namespace {

/// Guards the slots and statistics of every store. Nothing slow happens under it.
using StoresMutex = ForkSafeMutex<KernelStore>;

struct SignatureHash {
  std::size_t operator()(const Signature& signature) const { return hash_of(signature); }
};

struct KernelSlot {
  std::unique_ptr<Kernel> kernel;
  /// Until there is a kernel: the process one of whose threads is getting it, and that thread's
  /// outcome. A forked child lacks that thread, and must not wait for it.
  pid_t provider = 0;
  std::shared_future<const Kernel*> outcome;
};

double milliseconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

struct KernelStore::State {
  State(Device& its_device, const Compiler& its_compiler)
      : device(its_device), compiler(its_compiler) {}

  const Kernel& provide_once(const Signature& signature);
  std::unique_ptr<Kernel> provide(const Signature& signature);
  [[nodiscard]] std::vector<cache::Key> runnable_keys(const KernelSource& source,
                                                      const cache::Key& own) const;
  std::unique_ptr<Kernel> load_stored(const ForgivingDatabase& database,
                                      std::span<const cache::Key> keys);
  std::unique_ptr<Kernel> compile(const KernelSource& source, const cache::Key& key);

  Device& device;
  const Compiler& compiler;
  const ForgivingDatabase system_database = ForgivingDatabase::of_system();
  const ForgivingDatabase user_database = ForgivingDatabase::of_user();
  std::unordered_map<Signature, KernelSlot, SignatureHash> slots;
  StoreStatistics statistics;
};

const Kernel& KernelStore::State::provide_once(const Signature& signature) {
  std::unique_lock lock(StoresMutex::get());
  KernelSlot& slot = slots[signature];
  if (slot.kernel) return *slot.kernel;
  if (slot.provider == getpid()) {
    const std::shared_future<const Kernel*> outcome = slot.outcome;
    lock.unlock();
    return *outcome.get();
  }
  std::promise<const Kernel*> promise;
  slot.provider = getpid();
  slot.outcome = promise.get_future();
  lock.unlock();

  try {
    std::unique_ptr<Kernel> kernel = provide(signature);
    lock.lock();
    slot.kernel = std::move(kernel);
    promise.set_value(slot.kernel.get());
    return *slot.kernel;
  } catch (...) {
    // Those who wait share the failure. A later call tries again.
    if (!lock.owns_lock()) lock.lock();
    slot.provider = 0;
    promise.set_exception(std::current_exception());
    throw;
  }
}

std::unique_ptr<Kernel> KernelStore::State::provide(const Signature& signature) {
  const auto start = std::chrono::steady_clock::now();
  const auto counted = [&](std::unique_ptr<Kernel> kernel) {
    const std::unique_lock lock(StoresMutex::get());
    ++statistics.loaded_from_database;
    statistics.database_ms += milliseconds_since(start);
    return kernel;
  };
  const KernelSource source(signature);
  cache::Key key = source.key(signature.target, compiler.options());
  const std::vector<cache::Key> runnable = runnable_keys(source, key);
  if (auto kernel = load_stored(system_database, runnable)) return counted(std::move(kernel));

  try {
    key.compiler = compiler.version();
    if (auto kernel = load_stored(user_database, {&key, 1})) return counted(std::move(kernel));
    return compile(source, key);
  } catch (const Error& error) {
    // A compiler that does not know the target is as good as none.
    const bool no_compiler = key.compiler.empty() || error.kind() == Error::Kind::unavailable;
    if (!no_compiler) throw;
    if (auto kernel = load_stored(user_database, runnable)) return counted(std::move(kernel));
    fail(error.kind(),
         "no database holds the kernel '{}', and it cannot be compiled: {}. Install the compiler, "
         "or set DYNREDUCE_SYSTEM_CACHE to a file that `dynreduce-cache build` has made",
         key.signature, error.what());
  }
}

/// For every target that the device can run, the best first.
std::vector<cache::Key> KernelStore::State::runnable_keys(const KernelSource& source,
                                                          const cache::Key& own) const {
  std::vector<cache::Key> keys{own};
  for (const std::string& target : device.fallback_targets()) {
    keys.push_back(source.key(target, make_compiler(device.info().backend, target)->options()));
  }
  return keys;
}

std::unique_ptr<Kernel> KernelStore::State::load_stored(const ForgivingDatabase& database,
                                                        std::span<const cache::Key> keys) {
  for (const cache::Key& key : keys) {
    for (const cache::Entry& entry : database.find(key)) {
      try {
        return device.load(entry.binary);
      } catch (const Error& error) {
        database.report(
            fmt::format("its binary of '{}' will not load ({})", key.signature, error.what()));
      }
    }
  }
  return nullptr;
}

std::unique_ptr<Kernel> KernelStore::State::compile(const KernelSource& source,
                                                    const cache::Key& key) {
  const auto start = std::chrono::steady_clock::now();
  Binary binary = compiler.compile(source.text());
  {
    const std::unique_lock lock(StoresMutex::get());
    ++statistics.compiled;
    statistics.compile_ms += milliseconds_since(start);
  }
  // Loading comes first, so that a binary that the device rejects is never stored.
  std::unique_ptr<Kernel> kernel = device.load(binary);
  user_database.put(cache::Entry::of(key, std::move(binary)));
  return kernel;
}

KernelStore::KernelStore(Device& device, const Compiler& compiler)
    : state_(std::make_unique<State>(device, compiler)) {}

KernelStore::~KernelStore() = default;

const Kernel& KernelStore::kernel(const Signature& signature) {
  {
    const std::shared_lock lock(StoresMutex::get());
    const auto found = state_->slots.find(signature);
    if (found != state_->slots.end() && found->second.kernel) return *found->second.kernel;
  }
  return state_->provide_once(signature);
}

StoreStatistics KernelStore::statistics() const {
  const std::shared_lock lock(StoresMutex::get());
  return state_->statistics;
}

}  // namespace dynreduce
