#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>

#include "python/native/call_key.hpp"

namespace dynreduce::python {

/// What Python has decided for each kind of call. At `capacity` kinds it forgets them all, and
/// Python decides again for those that come back. The GIL guards it.
template <class Decision>
class CallTable {
 public:
  explicit CallTable(std::size_t capacity) : capacity_(capacity) {}

  void remember(const CallKey& key, Decision decision) {
    auto entry = std::make_shared<const Entry>(Entry{key.kept(), std::move(decision)});
    // Releasing objects may let other threads run, so it waits until the table is whole again.
    decltype(entries_) forgotten;
    if (entries_.size() >= capacity_) forgotten.swap(entries_);
    entries_[key.hash()].swap(entry);
  }

  /// Shared, since another thread may forget it while this one is without the GIL.
  [[nodiscard]] std::shared_ptr<const Decision> find(const CallKey& key) const {
    const auto found = entries_.find(key.hash());
    if (found == entries_.end()) return nullptr;
    const std::shared_ptr<const Entry> entry = found->second;
    if (!key.equals(entry->key)) return nullptr;
    return {entry, &entry->decision};
  }

 private:
  struct Entry {
    CallKey::Kept key;
    Decision decision;
  };

  std::size_t capacity_;
  std::unordered_map<std::uint64_t, std::shared_ptr<const Entry>> entries_;
};

}  // namespace dynreduce::python
