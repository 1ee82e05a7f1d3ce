// Elements of every type on the host, converted by the rules of the library's results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "dynreduce/types.hpp"

namespace dynreduce::reference {

/// Holds every element of every integer type.
__extension__ using Whole = __int128;
__extension__ using WholeBits = unsigned __int128;

// In each of these, `index` counts elements from `data`, which may have any alignment.

/// Exact, but for 64-bit integers beyond 2^53. A bool is 1 if its byte is not zero.
double load_real(Type type, const void* data, std::int64_t index = 0);

/// For the integer types and bool.
Whole load_whole(Type type, const void* data, std::int64_t index = 0);

/// A float type rounds to nearest even, and overflows to infinity (or to NaN where it has none).
/// An integer type truncates and saturates, and NaN gives 0. A bool is true unless the value is 0.
void store_real(Type type, double value, void* data, std::int64_t index = 0);

/// Likewise, with one rounding at most.
void store_whole(Type type, Whole value, void* data, std::int64_t index = 0);

/// Converts `count` packed elements by those rules. The two arrays must not overlap.
void convert(Type from, const void* source, Type to, void* destination, std::size_t count);

/// With enough digits to tell the element from its neighbours.
std::string element_text(Type type, const void* data, std::int64_t index = 0);

}  // namespace dynreduce::reference
