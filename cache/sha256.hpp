#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace dynreduce::cache {

/// SHA-256 (FIPS 180-4), so that any language's standard library can check a database.
class Sha256 {
 public:
  Sha256();

  Sha256& add(std::span<const std::byte> bytes);

  /// Adds the text and a zero byte, which keeps it apart from what follows.
  Sha256& add_field(std::string_view text);

  /// The digest of all that was added so far, as 64 lower-case digits.
  [[nodiscard]] std::string hex() const;

 private:
  static constexpr std::size_t block_bytes = 64;

  void absorb_block();

  std::array<std::uint32_t, 8> state_{};
  std::array<std::uint8_t, block_bytes> block_{};
  std::uint64_t length_ = 0;
};

}  // namespace dynreduce::cache
