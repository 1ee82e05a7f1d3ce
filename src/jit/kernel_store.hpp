#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "core/signature.hpp"

namespace dynreduce {

/// What one store has done so far.
struct StoreStatistics {
  int compiled = 0;
  double compile_ms = 0;
  int loaded_from_database = 0;
  double database_ms = 0;
};

/// For a package that carries a database, before it makes any engine.
void use_packaged_database(const std::string& path);

/// Whether the environment or the package has a database that could serve where no compiler is.
bool has_shipped_database();

/// Finds a signature's kernel in memory, then in the databases, then by compiling it. Threads may
/// share it.
///
/// A CPU kernel takes about five of the 65,530 memory mappings that Linux allows a process. So of
/// those that nobody else holds, only the most recently requested stay loaded. GPU kernels stay as
/// long as the store, since queued work or a captured graph may name them without holding them.
class KernelStore {
 public:
  static constexpr std::size_t max_idle_cpu_kernels = 256;

  /// The databases are those that the environment names now. Both arguments must outlive the store.
  KernelStore(Device& device, const Compiler& compiler);
  ~KernelStore();

  /// The result must not outlive the device.
  std::shared_ptr<const Kernel> kernel(const Signature& signature);

  /// One for each signature. Those that are not in memory are found or compiled side by side.
  std::vector<std::shared_ptr<const Kernel>> kernels(std::span<const Signature> signatures);

  /// Likewise for kernels that no call waits for yet. Only the calling thread reports progress.
  void warm(std::span<const Signature> signatures, const WarmProgress& progress);

  [[nodiscard]] StoreStatistics statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dynreduce
