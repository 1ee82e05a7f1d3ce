#include "compat/miopen/objects.hpp"

namespace dynreduce::compat::miopen {

Type type_of(miopenDataType_t type) {
  switch (type) {
    case miopenHalf:
      return Type::f16;
    case miopenFloat:
      return Type::f32;
    case miopenInt32:
      return Type::i32;
    case miopenInt8:
      return Type::i8;
    case miopenBFloat16:
      return Type::bf16;
    case miopenDouble:
      return Type::f64;
    case miopenInt64:
      return Type::i64;
    default:
      refuse_as(&Statuses::unsupported,
                "data type {} is not supported; Half, Float, Double, BFloat16, Int8, Int32 and "
                "Int64 are",
                static_cast<int>(type));
  }
}

std::optional<std::size_t> span_bytes(const TensorFields& tensor) {
  const bool is_fp8 = tensor.type == miopenFloat8_fnuz || tensor.type == miopenBFloat8_fnuz;
  const std::size_t element_bytes = is_fp8 ? 1 : size_of(type_of(tensor.type));
  std::size_t span = 1;
  for (std::size_t axis = 0; axis < tensor.lengths.size(); ++axis) {
    if (tensor.lengths[axis] == 1) continue;
    std::size_t reach = 0;
    if (tensor.lengths[axis] < 1 || tensor.strides[axis] < 1 ||
        __builtin_mul_overflow(tensor.lengths[axis] - 1, tensor.strides[axis], &reach) ||
        __builtin_add_overflow(span, reach, &span)) {
      return std::nullopt;
    }
  }
  if (__builtin_mul_overflow(span, element_bytes, &span)) return std::nullopt;
  return span;
}

const Statuses& statuses_of(Family family) {
  static constexpr Statuses usual{.bad_argument = miopenStatusBadParm,
                                  .missing_shape = miopenStatusInvalidValue,
                                  .mismatch = miopenStatusBadParm,
                                  .short_buffer = miopenStatusBadParm,
                                  .unsupported = miopenStatusNotImplemented,
                                  .unavailable = miopenStatusNotInitialized,
                                  .out_of_memory = miopenStatusAllocFailed,
                                  .device_failed = miopenStatusUnknownError,
                                  .internal = miopenStatusInternalError};
  static constexpr Statuses coarse = [] {
    Statuses statuses = usual;
    statuses.mismatch = statuses.short_buffer = statuses.unsupported = miopenStatusUnknownError;
    return statuses;
  }();
  return family == Family::reduce_tensor ? coarse : usual;
}

}  // namespace dynreduce::compat::miopen
