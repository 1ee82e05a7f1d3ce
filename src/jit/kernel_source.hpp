#pragma once

#include <string>
#include <vector>

#include "cache/database.hpp"
#include "cache/sha256.hpp"
#include "core/signature.hpp"

namespace dynreduce {

/// A kernel's text, and the names that its binaries have in a database.
class KernelSource {
 public:
  explicit KernelSource(const Signature& signature);

  [[nodiscard]] const std::string& text() const { return text_; }

  /// The key of its binary for this target and these options, by any compiler.
  [[nodiscard]] cache::Key key(const std::string& target,
                               const std::vector<std::string>& options) const;

 private:
  Signature signature_;
  std::string text_;
  cache::Sha256 text_hash_;
};

}  // namespace dynreduce
