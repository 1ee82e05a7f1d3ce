// cuDNN's three reduction calls, on the handles and descriptors of a real cuDNN.
#include <algorithm>
#include <array>

#include "compat/common/devices.hpp"
#include "compat/common/loaded_library.hpp"
#include "compat/common/reduce_tensor.hpp"

namespace dynreduce::compat::cudnn {
namespace {

/// A handle or a descriptor. cuDNN's enumerations are ints.
using Object = void*;

constexpr int most_axes = 8;

constexpr Statuses statuses_since_9{.bad_argument = 2000,
                                    .missing_shape = 2000,
                                    .mismatch = 2000,
                                    .short_buffer = 2000,
                                    .unsupported = 3000,
                                    .unavailable = 1001,
                                    .out_of_memory = 4004,
                                    .device_failed = 5000,
                                    .internal = 4000};

constexpr Statuses statuses_before_9{.bad_argument = 3,
                                     .missing_shape = 3,
                                     .mismatch = 3,
                                     .short_buffer = 3,
                                     .unsupported = 9,
                                     .unavailable = 1,
                                     .out_of_memory = 2,
                                     .device_failed = 8,
                                     .internal = 4};

struct RealCudnn {
  LoadedLibrary library{{"libcudnn.so.9", "libcudnn.so.8"}, "cudnnGetVersion"};
  std::size_t (*get_version)() = library.require("cudnnGetVersion");
  int (*get_stream)(Object, Stream*) = library.require("cudnnGetStream");
  int (*get_tensor)(Object, int, int*, int*, int*,
                    int*) = library.require("cudnnGetTensorNdDescriptor");
  int (*get_reduction)(Object, int*, int*, int*, int*,
                       int*) = library.require("cudnnGetReduceTensorDescriptor");
  Statuses statuses = get_version() >= 90000 ? statuses_since_9 : statuses_before_9;
};

const RealCudnn& real_cudnn() {
  static const RealCudnn table;
  return table;
}

template <class Body>
int guarded(const char* call, const Body& body) {
  const int status = status_of(call, statuses_since_9, real_cudnn);
  return status != 0 ? status : status_of(call, real_cudnn().statuses, body);
}

Type type_of(int code) {
  switch (code) {
    case 0:
      return Type::f32;
    case 1:
      return Type::f64;
    case 2:
      return Type::f16;
    case 3:
      return Type::i8;
    case 4:
      return Type::i32;
    case 6:
      return Type::u8;
    case 9:
      return Type::bf16;
    case 10:
      return Type::i64;
    default:
      refuse_as(&Statuses::unsupported,
                "data type {} is not supported; FLOAT, DOUBLE, HALF, BFLOAT16, INT8, UINT8, INT32 "
                "and INT64 are",
                code);
  }
}

Tensor tensor_from(Object descriptor, const char* name) {
  int type = 0;
  int rank = 0;
  std::array<int, most_axes> lengths{};
  std::array<int, most_axes> strides{};
  check_status(real_cudnn().get_tensor(not_null(descriptor, name), most_axes, &type, &rank,
                                       lengths.data(), strides.data()),
               "read a tensor's descriptor");
  if (rank < 1 || rank > most_axes) {
    refuse_as(&Statuses::missing_shape, "{} has {} axes; it must be set, with at most {}", name,
              rank, most_axes);
  }
  return {type_of(type),
          {lengths.begin(), lengths.begin() + rank},
          {strides.begin(), strides.begin() + rank}};
}

ReduceSettings settings_from(Object reduction) {
  int op = 0;
  int compute_type = 0;
  int nan = 0;
  int indices = 0;
  int indices_type = 0;  // cuDNN writes 32 bits whatever it says.
  check_status(real_cudnn().get_reduction(not_null(reduction, "the reduction's descriptor"), &op,
                                          &compute_type, &nan, &indices, &indices_type),
               "read the reduction's descriptor");
  if (op < 0 || op > static_cast<int>(Op::prod_nonzero)) {
    refuse_as(&Statuses::unsupported, "operation {} is unknown; the codes run from 0 to 8", op);
  }
  return {.op = static_cast<Op>(op),
          .compute_type = type_of(compute_type),
          .propagates_nan = nan != 0,
          .indices = indices != 0,
          .rounds = true};
}

Problem problem_from(Object handle, const ReduceSettings& settings, Object a_tensor,
                     Object c_tensor) {
  not_null(handle, "the handle");
  return reduce_tensor_problem(settings, tensor_from(a_tensor, "A's descriptor"),
                               tensor_from(c_tensor, "C's descriptor"));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are cuDNN's.
extern "C" {

DYNREDUCE_API int cudnnGetReductionIndicesSize(Object handle, Object reduction, Object a_tensor,
                                               Object c_tensor, std::size_t* bytes) {
  return guarded(__func__, [&] {
    const ReduceSettings settings = settings_from(reduction);
    const Problem problem = problem_from(handle, settings, a_tensor, c_tensor);
    *not_null(bytes, "the place for the size") = settings.indices ? bytes_for_indices(problem) : 0;
  });
}

DYNREDUCE_API int cudnnGetReductionWorkspaceSize(Object handle, Object reduction, Object a_tensor,
                                                 Object c_tensor, std::size_t* bytes) {
  return guarded(__func__, [&] {
    *not_null(bytes, "the place for the size") =
        bytes_for_workspace(problem_from(handle, settings_from(reduction), a_tensor, c_tensor));
  });
}

DYNREDUCE_API int cudnnReduceTensor(Object handle, Object reduction, void* indices,
                                    std::size_t indices_bytes, void* workspace,
                                    std::size_t workspace_bytes, const void* alpha, Object a_tensor,
                                    const void* a, const void* beta, Object c_tensor, void* c) {
  return guarded(__func__, [&] {
    const Call call = reduce_tensor_call(
        problem_from(handle, settings_from(reduction), a_tensor, c_tensor),
        {{indices, indices_bytes}, {workspace, workspace_bytes}, alpha, a, beta, c});
    const Problem& problem = call.problem;
    const auto is_reduced = [&](int axis) { return problem.lengths[axis] > 1; };
    if (std::ranges::none_of(*problem.axes.list(), is_reduced)) {
      refuse_as(&Statuses::mismatch, "A and C both have lengths {}; an axis to reduce needs 1 in C",
                text_of(problem.lengths));
    }
    Stream stream = nullptr;
    check_status(real_cudnn().get_stream(handle, &stream), "read the handle's stream");
    static const Devices& devices = *new Devices({Backend::cuda});
    devices.current().run(call, stream);
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
}  // namespace dynreduce::compat::cudnn
