// Where a tensor's elements come from. They arrive piece by piece, so no whole copy is ever made.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "dynreduce/types.hpp"

namespace dynreduce::driver {

/// Writes the next elements.
using Source = std::function<void(std::span<std::byte>)>;

/// Turns a uniform number from [0, 1) into a value.
using Distribution = std::function<double(double)>;

Distribution integers_between(int lowest, int highest);

/// The same seed gives the same elements, however they are asked for.
Source random_source(Type type, const Distribution& distribution, std::uint32_t seed);

/// The elements of a source of type `from`, converted.
Source converted_source(Source source, Type from, Type to);

/// Hands `consume` the elements in another type, piece by piece.
void convert_in_pieces(std::span<const std::byte> elements, Type from, Type to,
                       const std::function<void(std::span<const std::byte>)>& consume);

}  // namespace dynreduce::driver
