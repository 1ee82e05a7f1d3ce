#include "support/host_tensor.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace dynreduce::test {

HostTensor::HostTensor(Type element, const std::vector<i64>& lengths, std::vector<i64> strides,
                       std::size_t bytes_before, std::size_t bytes_after, std::byte filler)
    : type(element), offsets{0}, origin(bytes_before), lowest(bytes_before) {
  if (strides.empty()) {
    strides.resize(lengths.size());
    std::exclusive_scan(lengths.rbegin(), lengths.rend(), strides.rbegin(), i64{1},
                        std::multiplies());
  }
  for (std::size_t axis = lengths.size(); axis-- > 0;) {
    const std::size_t inner = offsets.size();
    offsets.resize(inner * lengths[axis]);
    for (std::size_t i = inner; i < offsets.size(); ++i) {
      offsets[i] = offsets[i - inner] + strides[axis];
    }
  }
  if (!offsets.empty()) {
    const auto [low, high] = std::ranges::minmax(offsets);
    origin += -low * size_of(type);
    extent = (high - low + 1) * size_of(type);
  }
  bytes.assign(bytes_before + extent + bytes_after, filler);
}

std::span<const std::byte> HostTensor::element(std::size_t position) const {
  return {data() + offsets[position] * static_cast<i64>(size_of(type)), size_of(type)};
}

}  // namespace dynreduce::test
