#include "python/native/exchange.hpp"

#include <memory>
#include <string>

#include "dynreduce/error.hpp"

namespace dynreduce::python {
namespace {

struct ReleaseTensor {
  void operator()(dlpack::ManagedTensor* tensor) const {
    if (tensor->release != nullptr) tensor->release(tensor);
  }
};
using OwnedTensor = std::unique_ptr<dlpack::ManagedTensor, ReleaseTensor>;

OwnedTensor allocate_bytes(const dlpack::ExchangeApi& api, nb::dlpack::device device,
                           std::int64_t bytes) {
  if (bytes == 0) return nullptr;
  dlpack::Tensor like{
      .device = device, .ndim = 1, .dtype = nb::dtype<std::uint8_t>(), .shape = &bytes};
  dlpack::ManagedTensor* made = nullptr;
  std::string reason;
  const auto report = [](void* context, const char* /*kind*/, const char* message) {
    *static_cast<std::string*>(context) = message;
  };
  if (api.allocate(&like, &made, &reason, report) != 0) {
    throw Error(Error::Kind::out_of_memory, "cannot allocate the workspace: " + reason);
  }
  return OwnedTensor(made);
}

}  // namespace

Exchange::Exchange(nb::handle capsule) {
  constexpr const char* name = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), name) != 0) {
    api_ = static_cast<const dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), name));
  }
  while (api_ != nullptr && api_->version.major != dlpack::major_version) api_ = api_->older;
  if (api_ == nullptr || api_->describe == nullptr) {
    throw nb::buffer_error("the library offers no C exchange functions of DLPack version 1");
  }
}

dlpack::Tensor Exchange::describe(nb::handle array) const {
  dlpack::Tensor tensor;
  if (api_->describe(array.ptr(), &tensor) != 0) throw nb::python_error();
  return tensor;
}

View Exchange::view(nb::handle array) const { return {nb::borrow(array), describe(array)}; }

void Exchange::run(const BoundPlan& plan, const View& input, const nb::list& results) const {
  Stream stream = nullptr;
  if (api_->current_stream(input.device.device_type, input.device.device_id, &stream) != 0) {
    throw nb::python_error();
  }
  // The allocator is ordered on the stream, so the workspace may go back before the kernels end.
  const OwnedTensor workspace = allocate_bytes(*api_, input.device, plan.workspace_bytes());
  plan.run(
      input.data, results, [this](nb::handle array) { return dlpack::data_of(describe(array)); },
      workspace ? dlpack::data_of(workspace->tensor) : nullptr, stream);
}

}  // namespace dynreduce::python
