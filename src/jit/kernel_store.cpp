#include "jit/kernel_store.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <future>
#include <mutex>
#include <optional>
#include <random>
#include <thread>
#include <unordered_map>
#include <utility>

#include "backend/side_by_side.hpp"
#include "cache/settings.hpp"
#include "core/errors.hpp"
#include "core/fork_safe_mutex.hpp"
#include "core/interruption.hpp"
#include "core/warn.hpp"
#include "jit/compile_log.hpp"
#include "jit/forgiving_database.hpp"
#include "jit/kernel_source.hpp"

namespace dynreduce {
namespace {

/// Guards the tables and statistics of every store. Nothing slow happens under it.
using StoresMutex = ForkSafeMutex<KernelStore>;

using SharedKernel = std::shared_ptr<const Kernel>;

struct StoredKernel {
  SharedKernel kernel;
  /// How many kernels the store had loaded when this one was last requested.
  std::atomic<std::uint64_t> last_request = 0;
};

/// A kernel that some thread is getting.
struct PendingKernel {
  pid_t process;
  std::thread::id thread;
  /// Holds the Error if that thread failed.
  std::shared_future<void> outcome;
};

/// Why a kernel is wanted.
struct Errand {
  /// Only while warming: the time that its writes may wait for the user's database.
  cache::Patience* warming = nullptr;
};

double milliseconds_since(Moment start) {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

}  // namespace

struct KernelStore::State {
  State(Device& its_device, const Compiler& its_compiler)
      : device(its_device), compiler(its_compiler) {}

  /// These two need the mutex, and the second needs it alone.
  SharedKernel find_loaded(const Signature& signature);
  std::vector<SharedKernel> take_surplus();

  SharedKernel obtain(const Signature& signature, Errand errand);
  SharedKernel provide_once(const Signature& signature, Errand errand);
  std::unique_ptr<Kernel> provide(const Signature& signature, Errand errand);
  [[nodiscard]] std::vector<cache::Key> runnable_keys(const KernelSource& source,
                                                      const cache::Key& own) const;
  std::unique_ptr<Kernel> load_stored(std::span<const ForgivingDatabase> searched,
                                      std::span<const cache::Key> keys);
  std::unique_ptr<Kernel> compile(const KernelSource& source, const cache::Key& key, Errand errand);

  Device& device;
  const Compiler& compiler;
  const std::array<ForgivingDatabase, 3> databases{ForgivingDatabase::of_system(),
                                                   ForgivingDatabase::of_package(),
                                                   ForgivingDatabase::of_user()};
  const std::span<const ForgivingDatabase> shipped_databases{databases.data(), 2};
  const ForgivingDatabase& user_database = databases.back();
  std::atomic_flag warned_of_compiler;
  std::unordered_map<Signature, StoredKernel, SignatureHash> loaded;
  std::unordered_map<Signature, PendingKernel, SignatureHash> pending;
  std::uint64_t loads = 0;
  StoreStatistics statistics;
};

SharedKernel KernelStore::State::find_loaded(const Signature& signature) {
  const auto found = loaded.find(signature);
  if (found == loaded.end()) return nullptr;
  found->second.last_request.store(loads, std::memory_order_relaxed);
  return found->second.kernel;
}

std::vector<SharedKernel> KernelStore::State::take_surplus() {
  if (device.info().is_gpu() || loaded.size() <= max_idle_cpu_kernels) return {};
  std::vector<decltype(loaded)::iterator> idle;
  for (auto each = loaded.begin(); each != loaded.end(); ++each) {
    // With no other holder, the count can rise only through the store, which is locked.
    if (each->second.kernel.use_count() == 1) idle.push_back(each);
  }
  std::ranges::sort(idle, std::greater(),
                    [](auto each) { return each->second.last_request.load(); });
  std::vector<SharedKernel> surplus;
  for (; idle.size() > max_idle_cpu_kernels; idle.pop_back()) {
    surplus.push_back(std::move(idle.back()->second.kernel));
    loaded.erase(idle.back());
  }
  return surplus;
}

SharedKernel KernelStore::State::obtain(const Signature& signature, Errand errand) {
  SharedKernel kernel;
  while (!kernel) kernel = provide_once(signature, errand);
  return kernel;
}

/// Null after waiting for another thread, and then the caller asks again.
SharedKernel KernelStore::State::provide_once(const Signature& signature, Errand errand) {
  // Declared before the lock, so that these are unloaded after it is released.
  std::vector<SharedKernel> surplus;
  std::unique_lock lock(StoresMutex::get());
  if (SharedKernel kernel = find_loaded(signature)) return kernel;
  // A forked child lacks its parent's threads, and must not wait for them.
  if (const auto found = pending.find(signature);
      found != pending.end() && found->second.process == getpid()) {
    const PendingKernel other = found->second;
    lock.unlock();
    // A signal handler that runs during a compile cannot wait for that compile.
    if (other.thread == std::this_thread::get_id()) return provide(signature, errand);
    wait_interruptibly(other.outcome);
    other.outcome.get();
    return nullptr;
  }
  std::promise<void> promise;
  pending.insert_or_assign(
      signature, PendingKernel{getpid(), std::this_thread::get_id(), promise.get_future()});
  lock.unlock();

  SharedKernel kernel;
  std::exception_ptr failure;
  bool shares_failure = false;
  try {
    kernel = provide(signature, errand);
  } catch (const Error&) {
    failure = std::current_exception();
    shares_failure = true;
  } catch (...) {
    // An interruption concerns this thread alone, so one of those that wait takes over.
    failure = std::current_exception();
  }
  lock.lock();
  pending.erase(signature);
  shares_failure ? promise.set_exception(failure) : promise.set_value();
  if (failure) {
    lock.unlock();
    std::rethrow_exception(failure);
  }
  StoredKernel& entry = loaded[signature];
  entry.kernel = kernel;
  entry.last_request = ++loads;
  surplus = take_surplus();
  return kernel;
}

std::unique_ptr<Kernel> KernelStore::State::provide(const Signature& signature, Errand errand) {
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
  // A GPU runs the binaries of its generation's earlier chips at full speed. A processor's older
  // instruction sets can be several times slower, so those are the last resort.
  const auto as_good = std::span(runnable).first(device.info().is_gpu() ? runnable.size() : 1);
  if (auto kernel = load_stored(shipped_databases, as_good)) return counted(std::move(kernel));

  try {
    key.compiler = compiler.version();
    if (auto kernel = load_stored({&user_database, 1}, {&key, 1}))
      return counted(std::move(kernel));
    return compile(source, key, errand);
  } catch (const Error& error) {
    // A compiler that does not know the target is as good as none.
    const bool no_compiler = key.compiler.empty() || error.kind() == Error::Kind::unavailable;
    if (auto kernel = load_stored(no_compiler ? databases : shipped_databases, runnable)) {
      if (!no_compiler && !warned_of_compiler.test_and_set())
        warn(fmt::format("kernels for an older instruction set serve, since {}", error.what()));
      return counted(std::move(kernel));
    }
    if (!no_compiler) throw;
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

std::unique_ptr<Kernel> KernelStore::State::load_stored(std::span<const ForgivingDatabase> searched,
                                                        std::span<const cache::Key> keys) {
  for (const cache::Key& key : keys) {
    for (const ForgivingDatabase& database : searched) {
      for (const cache::Entry& entry : database.find(key)) {
        try {
          return device.load(entry.binary);
        } catch (const Error& error) {
          database.report(
              fmt::format("its binary of '{}' will not load ({})", key.signature, error.what()));
        }
      }
    }
  }
  return nullptr;
}

std::unique_ptr<Kernel> KernelStore::State::compile(const KernelSource& source,
                                                    const cache::Key& key, Errand errand) {
  const auto start = std::chrono::steady_clock::now();
  Binary binary = compiler.compile(source.text());
  {
    const std::unique_lock lock(StoresMutex::get());
    ++statistics.compiled;
    statistics.compile_ms += milliseconds_since(start);
  }
  log_compile(key.signature, start);
  if (errand.warming == nullptr) note_wait_for_compile(start);
  // Loading comes first, so that a binary that the device rejects is never stored.
  std::unique_ptr<Kernel> kernel = device.load(binary);
  user_database.put(cache::Entry::of(key, std::move(binary)), errand.warming);
  return kernel;
}

KernelStore::KernelStore(Device& device, const Compiler& compiler)
    : state_(std::make_unique<State>(device, compiler)) {}

KernelStore::~KernelStore() = default;

SharedKernel KernelStore::kernel(const Signature& signature) {
  std::shared_lock lock(StoresMutex::get());
  SharedKernel kernel = state_->find_loaded(signature);
  lock.unlock();
  return kernel ? kernel : state_->obtain(signature, {});
}

std::vector<SharedKernel> KernelStore::kernels(std::span<const Signature> signatures) {
  std::vector<SharedKernel> found;
  std::vector<std::size_t> missing;
  std::shared_lock lock(StoresMutex::get());
  for (const Signature& signature : signatures) {
    if (!found.emplace_back(state_->find_loaded(signature))) missing.push_back(found.size() - 1);
  }
  lock.unlock();
  if (missing.empty()) return found;
  side_by_side(missing.size(), [&](std::size_t i) {
    found[missing[i]] = state_->obtain(signatures[missing[i]], {});
  });
  return found;
}

void KernelStore::warm(std::span<const Signature> signatures, const WarmProgress& progress) {
  using namespace std::chrono_literals;
  // Its threads, and those of other ranks, queue for the database, and no entry may be lost to
  // that.
  cache::Patience patience(10s + 100ms * signatures.size());
  std::atomic<std::size_t> done = 0;
  const auto report = [&, caller = std::this_thread::get_id()](std::size_t count) {
    if (progress && std::this_thread::get_id() == caller) progress(count, signatures.size());
  };
  // Ranks that warm together start at different places, and so find each other's kernels.
  const std::size_t start = std::random_device()();
  if (!signatures.empty()) report(0);
  side_by_side(signatures.size(), [&](std::size_t i) {
    state_->obtain(signatures[(start + i) % signatures.size()], {.warming = &patience});
    if (const std::size_t count = ++done; count < signatures.size()) report(count);
  });
  report(signatures.size());
}

StoreStatistics KernelStore::statistics() const {
  const std::shared_lock lock(StoresMutex::get());
  return state_->statistics;
}

void use_packaged_database(const std::string& path) { cache::set_packaged_database(path); }

bool has_shipped_database() {
  return !cache::system_database_path().empty() || !cache::packaged_database_path().empty();
}

}  // namespace dynreduce
