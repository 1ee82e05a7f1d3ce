#include "host/driver_online/sources.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <utility>
#include <vector>

#include "host/reference/elements.hpp"

namespace dynreduce::driver {
namespace {

constexpr std::size_t conversion_piece_elements = 1 << 16;

/// Copies runs from random places in a pool of random values. That is as fast as memcpy, and has no
/// period behind which a kernel's wrong offset could hide.
class RandomRuns {
 public:
  RandomRuns(Type type, const Distribution& distribution, std::uint32_t seed)
      : element_bytes_(size_of(type)),
        pool_((starts + run_elements) * element_bytes_),
        random_(seed) {
    for (std::int64_t i = 0; i < std::int64_t{starts + run_elements}; ++i) {
      const double uniform = static_cast<double>(random_()) * 0x1p-32;
      reference::store_real(type, distribution(uniform), pool_.data(), i);
    }
  }

  void operator()(std::span<std::byte> elements) {
    while (!elements.empty()) {
      if (next_ == end_) {
        next_ = random_() % starts * element_bytes_;
        end_ = next_ + run_elements * element_bytes_;
      }
      const std::size_t bytes = std::min(end_ - next_, elements.size());
      std::memcpy(elements.data(), &pool_[next_], bytes);
      next_ += bytes;
      elements = elements.subspan(bytes);
    }
  }

 private:
  static constexpr std::size_t starts = 1 << 14;
  static constexpr std::size_t run_elements = 1021;

  std::size_t element_bytes_;
  std::vector<std::byte> pool_;
  std::mt19937 random_;
  std::size_t next_ = 0;
  std::size_t end_ = 0;
};

}  // namespace

Distribution integers_between(int lowest, int highest) {
  return [=](double uniform) { return lowest + std::floor(uniform * (highest - lowest + 1)); };
}

Source random_source(Type type, const Distribution& distribution, std::uint32_t seed) {
  return RandomRuns(type, distribution, seed);
}

Source converted_source(Source source, Type from, Type to) {
  if (from == to) return source;
  return [source = std::move(source), from, to](std::span<std::byte> elements) {
    std::vector<std::byte> piece;
    while (!elements.empty()) {
      const std::size_t count = std::min(elements.size() / size_of(to), conversion_piece_elements);
      piece.resize(count * size_of(from));
      source(piece);
      reference::convert(from, piece.data(), to, elements.data(), count);
      elements = elements.subspan(count * size_of(to));
    }
  };
}

void convert_in_pieces(std::span<const std::byte> elements, Type from, Type to,
                       const std::function<void(std::span<const std::byte>)>& consume) {
  if (from == to) {
    consume(elements);
    return;
  }
  std::vector<std::byte> piece;
  while (!elements.empty()) {
    const std::size_t count = std::min(elements.size() / size_of(from), conversion_piece_elements);
    piece.resize(count * size_of(to));
    reference::convert(from, elements.data(), to, piece.data(), count);
    consume(piece);
    elements = elements.subspan(count * size_of(from));
  }
}

}  // namespace dynreduce::driver
