// Kernels include no system header, so they name their own integers.
#pragma once

namespace dynreduce::kernels {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

}  // namespace dynreduce::kernels
