// The host includes this file too.
#pragma once

namespace dynreduce::kernels {

/// The input, up to four operands, and the result of a transform.
inline constexpr int max_arrays = 6;

/// How a kernel loads the neighbouring elements that it takes from one array at a time.
enum class Reading {
  /// They are neighbours in that array too, so one load gets them all.
  contiguous,
  /// The array is broadcast along them, so one element serves for all.
  constant,
  /// One by one.
  gathered,
  /// One by one, and only once, since every step of the kernel meets the same ones.
  fixed,
};

}  // namespace dynreduce::kernels
