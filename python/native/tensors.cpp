#include "python/native/tensors.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <stdexcept>
#include <utility>

#include "python/native/loaded_libraries.hpp"

namespace dynreduce::python {
namespace {

template <class Function>
void look_up_in(const char* library_name, Function& function, const char* name) {
  function = function_in<Function>(library_name, name);
}

template <class Function>
void look_up(Function& function, const char* name) {
  look_up_in(pytorch_library, function, name);
  if (function == nullptr) throw nb::buffer_error(fmt::format("PyTorch lacks {}", name).c_str());
}

/// The C functions take the address of an at::Tensor, which is one pointer and lies within the
/// Python object. `_cdata` gives that pointer, but would pass through __torch_function__ each time.
std::size_t offset_of_handle(nb::handle tensor) {
  const auto bytes = nb::cast<std::size_t>(tensor.type().attr("__basicsize__"));
  const std::span words(reinterpret_cast<const std::uintptr_t*>(tensor.ptr()),
                        bytes / sizeof(std::uintptr_t));
  const auto found = std::ranges::find(words, nb::cast<std::uintptr_t>(tensor.attr("_cdata")));
  if (found == words.end()) throw nb::buffer_error("PyTorch's tensors have an unknown structure");
  return (found - words.begin()) * sizeof(std::uintptr_t);
}

}  // namespace

Tensors::Tensors(nb::handle example)
    : type_(Py_TYPE(example.ptr())), handle_offset_(offset_of_handle(example)) {
  look_up(layout_, "aoti_torch_get_layout");
  look_up(type_code_, "aoti_torch_get_dtype");
  look_up(device_type_, "aoti_torch_get_device_type");
  look_up(device_, "aoti_torch_get_device_index");
  look_up(rank_, "aoti_torch_get_dim");
  look_up(storage_offset_, "aoti_torch_get_storage_offset");
  look_up(storage_bytes_, "aoti_torch_get_storage_size");
  look_up(lengths_, "aoti_torch_get_sizes");
  look_up(strides_, "aoti_torch_get_strides");
  look_up(data_, "torch_get_const_data_ptr");
  look_up(mutable_data_, "torch_get_mutable_data_ptr");
  look_up(element_bytes_, "aoti_torch_dtype_element_size");
  look_up(parallel_for_, "torch_parallel_for");
  look_up(current_gpu_, "aoti_torch_get_current_device_index");
  // at::native::is_neg(const at::Tensor&), which has no counterpart in C.
  look_up_in(pytorch_library, is_negated_, "_ZN2at6native6is_negERKNS_6TensorE");
  // c10::TensorImpl::requires_grad() const, likewise. Python's attribute takes ten times as long.
  look_up_in("libc10.so", requires_gradient_, "_ZNK3c1010TensorImpl13requires_gradEv");
  look_up_in("libtorch_cuda.so", allocate_on_gpu_, "aoti_torch_cuda_caching_allocator_raw_alloc");
  look_up_in("libtorch_cuda.so", free_on_gpu_, "aoti_torch_cuda_caching_allocator_raw_delete");
  layout_(handle_of(example), &strided_);
}

bool Tensors::describe(nb::handle tensor, TensorFacts& facts) const {
  const void* const handle = handle_of(tensor);
  std::int32_t layout = 0;
  std::int64_t offset = 0;
  std::int64_t storage_bytes = 0;
  if (layout_(handle, &layout) != 0 || layout != strided_ || rank_(handle, &facts.rank) != 0 ||
      lengths_(handle, &facts.lengths) != 0 || strides_(handle, &facts.strides) != 0 ||
      type_code_(handle, &facts.type) != 0 || device_type_(handle, &facts.device_type) != 0 ||
      device_(handle, &facts.device) != 0 || storage_offset_(handle, &offset) != 0 ||
      storage_bytes_(handle, &storage_bytes) != 0) {
    return false;
  }
  std::int64_t elements = 1;
  for (std::int64_t axis = 0; axis < facts.rank && elements > 0; ++axis) {
    const std::int64_t length = facts.lengths[axis];
    elements = length == 0 ? 0 : elements + (length - 1) * facts.strides[axis];
  }
  const auto size = static_cast<std::int64_t>(element_bytes_(facts.type));
  facts.bytes = elements * size;
  facts.data = nullptr;
  facts.usable = elements == 0;
  if (elements > 0 && offset * size + facts.bytes <= storage_bytes) {
    if (data_(handle, &facts.data) != 0) return false;
    const auto address = reinterpret_cast<std::uintptr_t>(facts.data);
    // A storage of zeros claims its full size, but starts at the null address.
    facts.usable = std::cmp_not_equal(address, offset * size) && (address & (size - 1)) == 0;
  }
  return true;
}

bool Tensors::is_negated(nb::handle tensor) const {
  return is_negated_ != nullptr ? is_negated_(handle_of(tensor))
                                : nb::cast<bool>(tensor.attr("is_neg")());
}

bool Tensors::requires_gradient(nb::handle tensor) const {
  if (requires_gradient_ == nullptr) return nb::cast<bool>(tensor.attr("requires_grad"));
  // An at::Tensor holds nothing but the address of its c10::TensorImpl.
  return requires_gradient_(*static_cast<const void* const*>(handle_of(tensor)));
}

Tensors::GpuMemory Tensors::allocate_on_gpu(std::int32_t device, std::size_t bytes) const {
  std::int32_t current = -1;
  void* memory = nullptr;
  if (allocate_on_gpu_ != nullptr && current_gpu_(&current) == 0 && current == device) {
    allocate_on_gpu_(bytes, &memory);
  }
  return {memory, free_on_gpu_};
}

char* Tensors::data_for_writing(nb::handle tensor) const {
  char* data = nullptr;
  if (mutable_data_(handle_of(tensor), &data) != 0) {
    throw std::runtime_error("PyTorch gives no address at which to write a result");
  }
  return data;
}

}  // namespace dynreduce::python
