// The handles and descriptors of a real MIOpen, read through its public getters.
#include "compat/common/devices.hpp"
#include "compat/common/loaded_library.hpp"
#include "compat/miopen/objects.hpp"

namespace dynreduce::compat::miopen {
namespace {

struct RealMiopen {
  LoadedLibrary library{{"libMIOpen.so.1", "libMIOpen.so"}, "miopenGetStream"};
  decltype(&miopenGetStream) get_stream = library.require("miopenGetStream");
  decltype(&miopenGetTensorDescriptorSize) get_rank =
      library.require("miopenGetTensorDescriptorSize");
  decltype(&miopenGetTensorDescriptor) get_tensor = library.require("miopenGetTensorDescriptor");
  decltype(&miopenGetTensorNumBytes) get_bytes = library.require("miopenGetTensorNumBytes");
  decltype(&miopenGetReduceTensorDescriptor) get_reduction =
      library.require("miopenGetReduceTensorDescriptor");
};

const RealMiopen& real_miopen() {
  static const RealMiopen table;
  return table;
}

}  // namespace

TensorFields fields_of(miopenTensorDescriptor_t tensor) {
  const RealMiopen& real = real_miopen();
  int rank = 0;
  check_status(real.get_rank(tensor, &rank), "read a tensor's rank");
  if (rank < 1) return {};
  std::vector<int> lengths(rank);
  std::vector<int> strides(rank);
  TensorFields fields;
  check_status(real.get_tensor(tensor, &fields.type, lengths.data(), strides.data()),
               "read a tensor's descriptor");
  fields.lengths.assign(lengths.begin(), lengths.end());
  fields.strides.assign(strides.begin(), strides.end());

  // Cutting a size down to an int makes it smaller, and so the span too.
  std::size_t bytes = 0;
  check_status(real.get_bytes(tensor, &bytes), "read a tensor's size");
  if (span_bytes(fields) != bytes) {
    refuse_as(&Statuses::bad_argument,
              "a tensor spans {} bytes, but MIOpen reports lengths {} and strides {}. Its getters "
              "truncate sizes of 2^31 and more; for those, link libdynreduce_miopen.so instead",
              bytes, text_of(fields.lengths), text_of(fields.strides));
  }
  return fields;
}

ReductionFields fields_of(miopenReduceTensorDescriptor_t reduction) {
  ReductionFields fields;
  check_status(real_miopen().get_reduction(reduction, &fields.op, &fields.compute_type, &fields.nan,
                                           &fields.indices, &fields.indices_type),
               "read the reduction's descriptor");
  return fields;
}

void run_on(miopenHandle_t handle, const Call& call) {
  static const Devices& devices = *new Devices({Backend::hip, Backend::cuda});
  miopenAcceleratorQueue_t stream = nullptr;
  check_status(real_miopen().get_stream(handle, &stream), "read the handle's stream");
  devices.current().run(call, stream);
}

}  // namespace dynreduce::compat::miopen
