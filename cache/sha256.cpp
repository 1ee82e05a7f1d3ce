#include "cache/sha256.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace dynreduce::cache {
namespace {

constexpr std::size_t sha_rounds = 64;

/// The first 32 bits after the point of a root, found one bit at a time.
constexpr std::uint32_t root_fraction(unsigned value, int degree) {
  const __uint128_t scaled = static_cast<__uint128_t>(value) << (32 * degree);
  std::uint64_t root = 0;
  for (std::uint64_t bit = std::uint64_t{1} << 36; bit != 0; bit >>= 1) {
    __uint128_t power = 1;
    for (int i = 0; i < degree; ++i) power *= root | bit;
    if (power <= scaled) root |= bit;
  }
  return static_cast<std::uint32_t>(root);
}

/// The standard defines its constants as roots of the first primes.
template <std::size_t Count>
constexpr std::array<std::uint32_t, Count> roots_of_primes(int degree) {
  std::array<std::uint32_t, Count> roots{};
  std::size_t found = 0;
  for (unsigned number = 2; found < Count; ++number) {
    unsigned divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor == number) roots[found++] = root_fraction(number, degree);
  }
  return roots;
}

constexpr auto sha_initial_state = roots_of_primes<8>(2);
constexpr auto sha_round_constants = roots_of_primes<sha_rounds>(3);

std::array<std::uint32_t, sha_rounds> message_schedule(std::span<const std::uint8_t> block) {
  std::array<std::uint32_t, sha_rounds> words{};
  for (std::size_t i = 0; i < block.size(); ++i) words[i / 4] = words[i / 4] << 8 | block[i];
  for (std::size_t i = 16; i < sha_rounds; ++i) {
    const std::uint32_t far = words[i - 15];
    const std::uint32_t near = words[i - 2];
    words[i] = words[i - 16] + (std::rotr(far, 7) ^ std::rotr(far, 18) ^ far >> 3) + words[i - 7] +
               (std::rotr(near, 17) ^ std::rotr(near, 19) ^ near >> 10);
  }
  return words;
}

}  // namespace

Sha256::Sha256() : state_(sha_initial_state) {}

void Sha256::absorb_block() {
  const auto words = message_schedule(block_);
  std::array<std::uint32_t, 8> mixed = state_;
  for (std::size_t i = 0; i < sha_rounds; ++i) {
    const auto [a, b, c, d, e, f, g, h] = mixed;
    const std::uint32_t lower = h + (std::rotr(e, 6) ^ std::rotr(e, 11) ^ std::rotr(e, 25)) +
                                ((e & f) ^ (~e & g)) + sha_round_constants[i] + words[i];
    const std::uint32_t upper =
        (std::rotr(a, 2) ^ std::rotr(a, 13) ^ std::rotr(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    mixed = {lower + upper, a, b, c, d + lower, e, f, g};
  }
  for (std::size_t i = 0; i < state_.size(); ++i) state_[i] += mixed[i];
}

Sha256& Sha256::add(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const std::size_t filled = length_ % block_bytes;
    const std::size_t taken = std::min(bytes.size(), block_bytes - filled);
    std::memcpy(&block_[filled], bytes.data(), taken);
    bytes = bytes.subspan(taken);
    length_ += taken;
    if (length_ % block_bytes == 0) absorb_block();
  }
  return *this;
}

Sha256& Sha256::add_field(std::string_view text) {
  return add(std::as_bytes(std::span(text))).add(std::array{std::byte{0}});
}

std::string Sha256::hex() const {
  Sha256 padded = *this;
  padded.add(std::array{std::byte{0x80}});
  while (padded.length_ % block_bytes != block_bytes - 8) padded.add(std::array{std::byte{0}});
  for (int shift = 56; shift >= 0; shift -= 8) {
    padded.add(std::array{static_cast<std::byte>(length_ * 8 >> shift)});
  }
  std::string digits;
  for (const std::uint32_t word : padded.state_) digits += fmt::format("{:08x}", word);
  return digits;
}

}  // namespace dynreduce::cache
