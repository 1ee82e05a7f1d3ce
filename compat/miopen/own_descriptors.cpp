// The descriptors of libdynreduce_miopen.so.
#include <algorithm>
#include <array>
#include <limits>

#include "compat/miopen/objects.hpp"

struct miopenTensorDescriptor : dynreduce::compat::miopen::TensorFields {};
struct miopenReduceTensorDescriptor : dynreduce::compat::miopen::ReductionFields {};

namespace dynreduce::compat::miopen {
namespace {

template <class Descriptor>
Descriptor& contents(Descriptor* descriptor) {
  return *not_null(descriptor, "the descriptor");
}

template <class Descriptor>
void create_descriptor(Descriptor** descriptor) {
  not_null(descriptor, "the place for the descriptor");
  *descriptor = new Descriptor();
}

template <class Number>
Sizes positive_sizes(const Number* numbers, int rank, const char* name) {
  Sizes sizes(numbers, numbers + rank);
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] >= 1) continue;
    refuse_as(&Statuses::bad_argument, "axis {} has {} {}; it must be from 1 to 2^63 - 1", axis,
              name, numbers[axis]);
  }
  return sizes;
}

/// If they overflow, so does the span of the later axes.
Sizes packed_strides(const Sizes& lengths) {
  Sizes strides(lengths.size());
  std::uint64_t stride = 1;
  for (std::size_t axis = lengths.size(); axis-- > 0; stride *= lengths[axis]) {
    strides[axis] = static_cast<std::int64_t>(stride);
  }
  return strides;
}

template <class Number>
void set_tensor(miopenTensorDescriptor_t tensor, miopenDataType_t type, int rank,
                const Number* lengths, const Number* strides) {
  TensorFields& stored = contents(tensor);
  if (rank < 1) refuse_as(&Statuses::missing_shape, "the rank is {}; it must be at least 1", rank);
  if (lengths == nullptr) refuse_as(&Statuses::missing_shape, "the lengths are null");
  TensorFields fields{type, positive_sizes(lengths, rank, "length"), {}};
  fields.strides =
      strides != nullptr ? positive_sizes(strides, rank, "stride") : packed_strides(fields.lengths);
  if (!span_bytes(fields)) {
    refuse_as(&Statuses::bad_argument, "lengths {} and strides {} span 2^64 bytes or more",
              text_of(fields.lengths), text_of(fields.strides));
  }
  stored = std::move(fields);
}

void copy_as_ints(const Sizes& sizes, int* to) {
  if (to == nullptr) return;
  if (std::ranges::any_of(sizes,
                          [](auto size) { return size > std::numeric_limits<int>::max(); })) {
    refuse_as(&Statuses::bad_argument, "the sizes {} do not fit in ints", text_of(sizes));
  }
  std::ranges::copy(sizes, to);
}

}  // namespace

TensorFields fields_of(miopenTensorDescriptor_t tensor) { return *tensor; }

ReductionFields fields_of(miopenReduceTensorDescriptor_t reduction) { return *reduction; }

}  // namespace dynreduce::compat::miopen

using namespace dynreduce::compat;
using namespace dynreduce::compat::miopen;

miopenStatus_t miopenCreateTensorDescriptor(miopenTensorDescriptor_t* tensor) {
  return guarded(__func__, [&] { create_descriptor(tensor); });
}

miopenStatus_t miopenDestroyTensorDescriptor(miopenTensorDescriptor_t tensor) {
  delete tensor;
  return miopenStatusSuccess;
}

miopenStatus_t miopenSetTensorDescriptor(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                         int rank, const int* lengths, const int* strides) {
  return guarded(__func__, [&] { set_tensor(tensor, type, rank, lengths, strides); });
}

miopenStatus_t miopenSetTensorDescriptorV2(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                           int rank, const size_t* lengths, const size_t* strides) {
  return guarded(__func__, [&] { set_tensor(tensor, type, rank, lengths, strides); });
}

miopenStatus_t miopenSet4dTensorDescriptor(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                           int n, int c, int h, int w) {
  const std::array lengths{n, c, h, w};
  return guarded(__func__, [&] { set_tensor<int>(tensor, type, 4, lengths.data(), nullptr); });
}

miopenStatus_t miopenSet4dTensorDescriptorEx(miopenTensorDescriptor_t tensor, miopenDataType_t type,
                                             int n, int c, int h, int w, int n_stride, int c_stride,
                                             int h_stride, int w_stride) {
  const std::array lengths{n, c, h, w};
  const std::array strides{n_stride, c_stride, h_stride, w_stride};
  return guarded(__func__, [&] { set_tensor(tensor, type, 4, lengths.data(), strides.data()); });
}

miopenStatus_t miopenGetTensorDescriptorSize(miopenTensorDescriptor_t tensor, int* rank) {
  return guarded(__func__, [&] {
    *not_null(rank, "the place for the rank") = static_cast<int>(contents(tensor).lengths.size());
  });
}

miopenStatus_t miopenGetTensorDescriptor(miopenTensorDescriptor_t tensor, miopenDataType_t* type,
                                         int* lengths, int* strides) {
  return guarded(__func__, [&] {
    const TensorFields& fields = contents(tensor);
    if (type != nullptr) *type = fields.type;
    copy_as_ints(fields.lengths, lengths);
    copy_as_ints(fields.strides, strides);
  });
}

miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t tensor, size_t* bytes) {
  return guarded(__func__, [&] {
    *not_null(bytes, "the place for the size") = span_bytes(contents(tensor)).value();
  });
}

miopenStatus_t miopenCreateReduceTensorDescriptor(miopenReduceTensorDescriptor_t* reduction) {
  return guarded(__func__, [&] { create_descriptor(reduction); });
}

miopenStatus_t miopenDestroyReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction) {
  delete reduction;
  return miopenStatusSuccess;
}

miopenStatus_t miopenSetReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction,
                                               miopenReduceTensorOp_t op,
                                               miopenDataType_t compute_type,
                                               miopenNanPropagation_t nan,
                                               miopenReduceTensorIndices_t indices,
                                               miopenIndicesType_t indices_type) {
  const auto body = [&] {
    ReductionFields& stored = contents(reduction);
    if (indices == MIOPEN_REDUCE_TENSOR_FLATTENED_INDICES && indices_type != MIOPEN_32BIT_INDICES) {
      refuse_as(&Statuses::unsupported, "indices type {} is not supported; only 32-bit (0) is",
                static_cast<int>(indices_type));
    }
    stored = {op, compute_type, nan, indices, indices_type};
  };
  return guarded(__func__, body, Family::reduce_tensor);
}

miopenStatus_t miopenGetReduceTensorDescriptor(miopenReduceTensorDescriptor_t reduction,
                                               miopenReduceTensorOp_t* op,
                                               miopenDataType_t* compute_type,
                                               miopenNanPropagation_t* nan,
                                               miopenReduceTensorIndices_t* indices,
                                               miopenIndicesType_t* indices_type) {
  return guarded(__func__, [&] {
    const ReductionFields& fields = contents(reduction);
    *not_null(op, "the place for the operation") = fields.op;
    *not_null(compute_type, "the place for the compute type") = fields.compute_type;
    *not_null(nan, "the place for the NaN option") = fields.nan;
    *not_null(indices, "the place for the indices option") = fields.indices;
    *not_null(indices_type, "the place for the indices type") = fields.indices_type;
  });
}
