#include "python/native/warm_bindings.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "python/native/unlocked.hpp"
#include "tooling/coverage.hpp"
#include "tooling/device_resources.hpp"
#include "tooling/kernels.hpp"
#include "tooling/survey.hpp"

namespace dynreduce::python {
namespace {

void report_progress(nanobind::handle progress, std::size_t ready, std::size_t total) {
  PyGILState_STATE state{};
  PyObject* result = nullptr;
  try {
    state = PyGILState_Ensure();
    result = PyObject_CallFunction(progress.ptr(), "nn", ready, total);
  } catch (...) {
    // Python is exiting, and wants to end this daemon thread. See Unlocked.
    while (true) pause();
  }
  const std::exception_ptr failure =
      result == nullptr ? std::make_exception_ptr(nanobind::python_error()) : nullptr;
  Py_XDECREF(result);
  PyGILState_Release(state);
  if (failure) std::rethrow_exception(failure);
}

void warm(const Engine& engine, const Coverage& coverage, nanobind::handle progress) {
  const Unlocked unlocked;
  store_of(engine).warm(
      kernels_in(coverage, device_of(engine).info()),
      [&](std::size_t ready, std::size_t total) { report_progress(progress, ready, total); });
}

}  // namespace

void bind_warming(nanobind::module_& module) {
  nanobind::class_<Coverage>(module, "Coverage")
      .def(nanobind::init<>())
      .def_rw("ops", &Coverage::ops)
      .def_rw("types", &Coverage::types)
      .def_rw("others", &Coverage::others)
      .def_rw("output_types", &Coverage::output_types)
      .def_rw("weight_types", &Coverage::weight_types)
      .def_rw("accumulators", &Coverage::accumulators)
      .def_rw("masked", &Coverage::masked)
      .def_rw("omit_nan", &Coverage::omit_nan)
      .def_rw("indices", &Coverage::indices)
      .def_rw("reproducible", &Coverage::reproducible)
      .def_rw("lists", &Coverage::lists)
      .def_rw("segments", &Coverage::segments);
  module.def("warm", &warm);
  module.def("survey", [] {
    const std::string lines = [] {
      const Unlocked unlocked;
      return survey();
    }();
    return nanobind::bytes(lines.data(), lines.size());
  });
  // Paths are bytes, since they need not be UTF-8.
  module.def("use_packaged_database",
             [](const nanobind::bytes& path) { use_packaged_database(path.c_str()); });
}

}  // namespace dynreduce::python
