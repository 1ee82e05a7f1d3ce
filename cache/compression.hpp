// Zstandard, for the binaries of a shipped database. Kernels of one target have much in common, so
// a dictionary that they share halves what each takes by itself.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace dynreduce::cache {

using Bytes = std::vector<std::byte>;

[[nodiscard]] bool is_compressed(std::span<const std::byte> binary);

// In a build without Zstandard, the rest throw Trouble.

/// Empty if the binaries are too few to gain from one.
Bytes dictionary_for(std::span<const Bytes* const> binaries);

std::vector<Bytes> compressed(std::span<const Bytes* const> binaries, const Bytes& dictionary);

/// Empty if it is damaged.
Bytes decompressed(const Bytes& frame, const Bytes& dictionary);

}  // namespace dynreduce::cache
