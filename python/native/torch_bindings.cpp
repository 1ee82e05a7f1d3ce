#include "python/native/torch_bindings.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <exception>
#include <string_view>
#include <utility>
#include <vector>

#include "python/native/aten_kernel.hpp"
#include "python/native/list_view.hpp"
#include "python/native/ndarrays.hpp"
#include "python/native/repeats.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::python {
namespace {

dlpack::DeviceType device_type_of(Backend backend) {
  if (backend == Backend::cpu) return dlpack::cpu;
  return backend == Backend::cuda ? dlpack::cuda : dlpack::rocm;
}

/// PyTorch passes a tuple and a dictionary, which nanobind would take apart and make anew.
PyObject* call_kernel(PyObject* self, PyObject* args, PyObject* kwargs) {
  try {
    return nb::inst_ptr<AtenKernel>(self)
        ->call(nb::borrow<nb::tuple>(args), kwargs ? nb::borrow<nb::dict>(kwargs) : nb::dict())
        .release()
        .ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
  return nullptr;
}

void bind_recipe(nb::module_& module) {
  using Places = std::vector<Recipe::Place>;
  nb::class_<Recipe>(module, "Recipe")
      .def("__init__",
           [](Recipe* self, std::string_view backend, int device) {
             new (self) Recipe{.device = {device_type_of(backend_named(backend)), device}};
           })
      .def("add_step",
           [](Recipe& self, const BoundPlan& plan, Places inputs, Places outputs,
              Recipe::Place workspace) {
             self.steps.push_back({plan, std::move(inputs), std::move(outputs), workspace});
           })
      .def_rw("allocators", &Recipe::allocators)
      .def_rw("scratch_bytes", &Recipe::scratch_bytes)
      .def_rw("is_brief", &Recipe::is_brief)
      .def_rw("results", &Recipe::results);
}

}  // namespace

void bind_torch(nb::module_& module) {
  nb::class_<Tensors>(module, "Tensors").def(nb::init<nb::handle>());
  nb::class_<TensorLists>(module, "TensorLists")
      .def(nb::init<const Exchange&, const Tensors&, nb::handle, nb::handle>())
      .def("view", &TensorLists::view);
  bind_recipe(module);

  nb::class_<Repeats>(module, "Repeats")
      .def("__init__",
           [](Repeats* self, const Exchange& exchange, const Tensors& reader, std::size_t capacity,
              nb::handle operation_type) {
             new (self)
                 Repeats(exchange, std::make_shared<Tensors>(reader), capacity, operation_type);
           })
      .def_static("for_numpy",
                  [](std::size_t capacity, nb::handle operation_type) {
                    return Repeats({}, std::make_shared<Ndarrays>(), capacity, operation_type);
                  })
      .def("remember", &Repeats::remember, nb::arg("x"), nb::arg("arguments"),
           nb::arg("out").none(), nb::arg("operands"), nb::arg("call"))
      .def("run", &Repeats::run, nb::arg("x"), nb::arg("arguments"), nb::arg("out").none(),
           nb::arg("operands"));

  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_call, reinterpret_cast<void*>(call_kernel)}, {}}};
  nb::class_<AtenKernel>(module, "AtenKernel", nb::type_slots(slots.data()))
      .def(nb::init<const Exchange&, const Tensors&, std::size_t, std::vector<std::size_t>,
                    nb::object>())
      .def_rw("original", &AtenKernel::original)
      .def_rw("setting", &AtenKernel::setting)
      .def_rw("served", &AtenKernel::served)
      .def_ro("declined", &AtenKernel::declined)
      .def("pass_on", &AtenKernel::pass_on)
      .def("remember", &AtenKernel::remember)
      .def("count_declined", &AtenKernel::count_declined);
}

}  // namespace dynreduce::python
