#pragma once

#include <memory>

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

/// Finds a signature's kernel in memory, then in the databases, then by compiling it. Threads may
/// share it. Kernels stay loaded as long as the store, since a captured graph may still name them.
class KernelStore {
 public:
  /// The databases are those that the environment names now. Both arguments must outlive the store.
  KernelStore(Device& device, const Compiler& compiler);
  ~KernelStore();

  const Kernel& kernel(const Signature& signature);

  [[nodiscard]] StoreStatistics statistics() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace dynreduce
