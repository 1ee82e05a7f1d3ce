#pragma once

#include "general_path/loops/lanes.hpp"

namespace dynreduce::kernels::loops {

/// Returns `visit(element)`, for an element of the kernels' type that has this code.
template <class Visit>
DR_FUNCTION auto with_element(Type type, const Visit& visit) {
  switch (type) {
    // NOLINTBEGIN(bugprone-branch-clone): their types differ.
    // clang-format off
    case Type::f16: return visit(F16{});
    case Type::bf16: return visit(BF16{});
    case Type::f32: return visit(float{});
    case Type::f64: return visit(double{});
    case Type::f8e4m3: return visit(F8E4M3{});
    case Type::f8e5m2: return visit(F8E5M2{});
    case Type::f8e4m3fnuz: return visit(F8E4M3FNUZ{});
    case Type::f8e5m2fnuz: return visit(F8E5M2FNUZ{});
    case Type::i8: return visit(i8{});
    case Type::i16: return visit(i16{});
    case Type::i32: return visit(i32{});
    case Type::i64: return visit(i64{});
    case Type::u8: return visit(u8{});
    case Type::u16: return visit(u16{});
    case Type::u32: return visit(u32{});
    case Type::u64: return visit(u64{});
    case Type::boolean: return visit(Bool{});
      // clang-format on
      // NOLINTEND(bugprone-branch-clone)
  }
  __builtin_unreachable();
}

}  // namespace dynreduce::kernels::loops
