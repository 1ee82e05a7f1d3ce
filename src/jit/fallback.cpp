#include "jit/fallback.hpp"

#include <atomic>
#include <mutex>
#include <utility>

#include "core/errors.hpp"
#include "core/fork_safe_mutex.hpp"
#include "core/warn.hpp"

namespace dynreduce {
namespace {

using FallbackMutex = ForkSafeMutex<Fallback>;

/// Static mode has kernels for every shape.
constexpr std::size_t most_remembered_lacks = 4096;

bool is_built_in(const Computation& computation) {
  return !computation.has_user_text() && !(computation.map && computation.map->user);
}

void warn_once_of_general_path(const Error& reason) {
  static std::atomic<bool> has_warned = false;
  if (!has_warned.exchange(true))
    warn(fmt::format("the CPU takes its slower general path, since {}", reason.what()));
}

}  // namespace

void Fallback::force(std::string target) {
  is_forced_ = true;
  target_ = std::move(target);
}

std::optional<Fallback::Kernels> Fallback::kernels_for(const Computation& computation,
                                                       std::span<const Signature> signatures) {
  const bool may_fall_back = is_possible_ && is_built_in(computation);
  if (may_fall_back && is_forced_) return std::nullopt;
  const auto hash = [&] {
    std::size_t all = 0;
    for (const Signature& signature : signatures) all = 31 * all + hash_of(signature);
    return all;
  };
  if (may_fall_back) {
    const std::shared_lock lock(FallbackMutex::get());
    if (!lacking_.empty() && lacking_.contains(hash())) return std::nullopt;
  }
  try {
    return store_.kernels(signatures);
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::unavailable || !is_possible_) throw;
    if (!may_fall_back)
      fail(error.kind(), "an expression or a definition needs a compiler: {}", error.what());
    warn_once_of_general_path(error);
  }
  const std::unique_lock lock(FallbackMutex::get());
  if (lacking_.size() == most_remembered_lacks) lacking_.clear();
  lacking_.insert(hash());
  return std::nullopt;
}

}  // namespace dynreduce
