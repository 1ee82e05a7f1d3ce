#include "python/native/exchange.hpp"

#include "python/native/pytorch_threads.hpp"

namespace dynreduce::python {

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

dlpack::Tensor Exchange::described(nb::handle array) const {
  dlpack::Tensor tensor;
  if (api_->describe(array.ptr(), &tensor) != 0) throw nb::python_error();
  return tensor;
}

View Exchange::view(nb::handle array) const { return {nb::borrow(array), described(array)}; }

Stream Exchange::stream_of(nb::dlpack::device device) const {
  Stream stream = nullptr;
  if (api_->current_stream(device.device_type, device.device_id, &stream) != 0) {
    throw nb::python_error();
  }
  return stream;
}

void Exchange::run(const BoundPlan& plan, std::span<const ConstBuffer> inputs,
                   nb::dlpack::device device, const nb::list& results, nb::handle workspace) const {
  const Stream stream = stream_of(device);
  const auto data_of = [this](nb::handle array) { return dlpack::data_of(described(array)); };
  const BorrowedThreads borrowed = borrow_spinning_threads();
  plan.run(inputs, results, data_of, workspace.is_none() ? nullptr : data_of(workspace), stream);
}

}  // namespace dynreduce::python
