// dynreduce._native: the engine, and the part of a call that is too slow in Python.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "dynreduce/dynreduce.hpp"
#include "python/native/exchange.hpp"
#include "python/native/list_view.hpp"
#include "python/native/memory.hpp"
#include "python/native/torch_bindings.hpp"
#include "python/native/unlocked.hpp"
#include "python/native/warm_bindings.hpp"
#include "tooling/device_resources.hpp"
#include "tooling/kernels.hpp"
#include "tooling/process.hpp"
#include "tooling/record_plan.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::python {
namespace {

using OptionalName = std::optional<std::string_view>;
using Numbers = std::vector<std::int64_t>;
using WithoutGil = nb::call_guard<Unlocked>;

std::optional<Type> optional_type(OptionalName name) {
  return name ? std::optional(type_named(*name)) : std::nullopt;
}

/// The integer comes first, or Python's would be rounded to a double.
using GivenEmpty = std::optional<std::variant<std::int64_t, double>>;

EmptyValue empty_of(const GivenEmpty& given) {
  if (!given) return std::nullopt;
  return std::visit([](auto value) { return EmptyValue(value); }, *given);
}

std::vector<ConstBuffer> buffers_of(const nb::list& views) {
  if (const auto& list = nb::cast<const View&>(views[0]).list) return *list;
  std::vector<ConstBuffer> buffers;
  buffers.reserve(views.size());
  for (const nb::handle view : views) buffers.emplace_back(nb::cast<const View&>(view).data);
  return buffers;
}

void translate_error(const std::exception_ptr& thrown, void* /*context*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyObject* type = PyExc_RuntimeError;
    if (error.kind() == Error::Kind::invalid_argument) type = PyExc_ValueError;
    if (error.kind() == Error::Kind::out_of_memory) type = PyExc_MemoryError;
    // Unlike PyErr_SetString, this bears a compiler's log that is not UTF-8.
    PyErr_Format(type, "%s", error.what());
  }
}

void export_tables(nb::module_& module) {
  constexpr std::array yields{"total", "real", "extreme", "index", "truth", "count"};
  nb::list operations;
  for (const Op op : all_ops) {
    const OperationRow& row = row_of(op);
    operations.append(
        nb::make_tuple(row.name, row.summary, yields.at(static_cast<std::size_t>(row.yield))));
  }
  nb::list types;
  for (const Type type : all_types)
    types.append(nb::make_tuple(row_of(type).name, row_of(type).long_name, is_float(type)));
  nb::list functions;
  for (const Function function : forward_functions) {
    const FunctionRow& row = row_of(function);
    nb::list statistics;
    for (const std::string_view name : row.statistics) {
      if (!name.empty()) statistics.append(name);
    }
    functions.append(nb::make_tuple(row.name, statistics, row.takes_mask, row.maps_elements));
  }
  module.attr("functions") = functions;
  module.attr("operations") = operations;
  module.attr("types") = types;
  module.attr("max_operations") = max_operations;
}

void bind_transform(nb::module_& module) {
  nb::class_<Transform>(module, "Transform")
      .def(
          "__init__",
          [](Transform* self, std::string_view function, OptionalName output_type) {
            new (self) Transform{.function = function_named(function),
                                 .output_type = optional_type(output_type)};
          },
          nb::arg("function"), nb::arg("output_type").none())
      .def_rw("strides", &Transform::strides)
      .def_rw("eps", &Transform::eps)
      .def_rw("ignore_index", &Transform::ignore_index)
      .def_rw("expression", &Transform::expression)
      .def_rw("results", &Transform::results)
      .def_rw("parameters", &Transform::parameters)
      .def_rw("whole_parameters", &Transform::whole_parameters)
      .def(
          "set_gradients",
          [](Transform& self, std::optional<Numbers> weight, std::optional<Numbers> bias,
             OptionalName type) {
            self.weight_gradient = std::move(weight);
            self.bias_gradient = std::move(bias);
            self.gradient_type = optional_type(type);
          },
          nb::arg("weight").none(), nb::arg("bias").none(), nb::arg("type").none());
}

void bind_problem(nb::module_& module) {
  nb::class_<Operation>(module, "Operation")
      .def(
          "__init__",
          [](Operation* self, std::string_view op, OptionalName output_type,
             OptionalName accumulator, OptionalName index_type, double correction) {
            new (self) Operation{.op = op_named(op),
                                 .output_type = optional_type(output_type),
                                 .accumulator = optional_type(accumulator),
                                 .indices = index_type.has_value(),
                                 .index_type = optional_type(index_type).value_or(Type::i64),
                                 .correction = correction};
          },
          nb::arg("op"), nb::arg("output_type").none(), nb::arg("accumulator").none(),
          nb::arg("index_type").none(), nb::arg("correction"))
      .def(
          "set_code",
          [](Operation& self, std::string expression, std::string definition,
             std::vector<std::string> parameters, std::vector<std::string> whole_parameters,
             OptionalName value_type, std::size_t state_bytes) {
            self.expression = std::move(expression);
            self.definition = std::move(definition);
            self.parameters = std::move(parameters);
            self.whole_parameters = std::move(whole_parameters);
            self.value_type = optional_type(value_type);
            self.state_bytes = state_bytes;
          },
          nb::arg("expression"), nb::arg("definition"), nb::arg("parameters"),
          nb::arg("whole_parameters"), nb::arg("value_type").none(), nb::arg("state_bytes"));

  nb::class_<Positions>(module, "Positions")
      .def("__init__",
           [](Positions* self, std::string_view type, std::int64_t length, std::int64_t stride) {
             new (self) Positions{type_named(type), length, stride};
           });

  nb::class_<Problem>(module, "Problem")
      .def(
          "__init__",
          [](Problem* self, std::string_view type, Numbers lengths, Numbers strides,
             std::optional<std::vector<int>> axes, std::vector<Operation> operations, bool omit_nan,
             bool last_tie, bool reproducible) {
            new (self) Problem{.type = type_named(type),
                               .lengths = std::move(lengths),
                               .strides = std::move(strides),
                               .axes = axes ? Axes(std::move(*axes)) : Axes::all(),
                               .operations = std::move(operations),
                               .nan = omit_nan ? Nan::omit : Nan::propagate,
                               .ties = last_tie ? Ties::last : Ties::first,
                               .reproducible = reproducible};
          },
          nb::arg("type"), nb::arg("lengths"), nb::arg("strides"), nb::arg("axes").none(),
          nb::arg("operations"), nb::arg("omit_nan"), nb::arg("last_tie"), nb::arg("reproducible"))
      .def_rw("output_strides", &Problem::output_strides)
      .def_rw("index_strides", &Problem::index_strides)
      .def("set_transform",
           [](Problem& self, Transform transform) { self.transform = std::move(transform); })
      .def("add_operand",
           [](Problem& self, std::string_view role, std::string name, std::string_view type,
              Numbers lengths, Numbers strides) {
             self.operands.push_back(
                 {static_cast<Role>(std::ranges::find(role_names, role) - role_names.begin()),
                  type_named(type), std::move(lengths), std::move(strides), std::move(name)});
           })
      .def(
          "set_segments",
          [](Problem& self, std::optional<Positions> offsets, std::optional<Positions> take,
             const GivenEmpty& empty, bool check) {
            self.segments = {
                .offsets = offsets, .take = take, .empty = empty_of(empty), .check = check};
          },
          nb::arg("offsets").none(), nb::arg("take").none(), nb::arg("empty").none(),
          nb::arg("check"))
      .def(
          "set_list",
          [](Problem& self, const nb::bytes& items, bool each, const GivenEmpty& empty) {
            self.lengths = self.strides = {};
            self.list = {.tensors = tensors_in(items), .each = each, .empty = empty_of(empty)};
          },
          nb::arg("items"), nb::arg("each"), nb::arg("empty").none())
      .def("check", [](const Problem& self) { static_cast<void>(checked(self)); })
      .def("common_lengths", &broadcast_lengths)
      .def("output_lengths", &output_lengths)
      .def("output_type", [](const Problem& self, std::size_t operation) {
        return name_of(output_type(self, operation));
      });
}

void bind_engine(nb::module_& module) {
  nb::class_<Engine>(module, "Engine")
      .def(
          "__init__",
          [](Engine* self, OptionalName backend, int device) {
            new (self)
                Engine({.backend = backend ? std::optional(backend_named(*backend)) : std::nullopt,
                        .device = device});
          },
          nb::arg("backend").none(), nb::arg("device"), WithoutGil())
      .def_prop_ro("backend", [](const Engine& self) { return name_of(self.backend()); })
      .def("can_compile", &can_compile, WithoutGil())
      .def_prop_ro("target", [](const Engine& self) { return device_of(self).info().target; })
      .def(
          "synchronize",
          [](const Engine& self, std::uintptr_t stream) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr): Python holds streams as numbers.
            device_of(self).services().synchronize(reinterpret_cast<Stream>(stream));
          },
          WithoutGil());

  nb::class_<BoundPlan>(module, "Plan")
      .def(nb::init<const Engine&, const Problem&, bool>(), nb::arg("engine"), nb::arg("problem"),
           nb::arg("needs_kernels") = false, WithoutGil())
      .def_prop_ro("workspace_bytes", &BoundPlan::workspace_bytes)
      .def("with_parameters", &BoundPlan::with_parameters)
      .def("with_scales", &BoundPlan::with_scales)
      .def(
          "run",
          [](const BoundPlan& self, const nb::list& inputs, const nb::list& results,
             const View* workspace, std::uintptr_t stream) {
            self.run(
                buffers_of(inputs), results,
                [](nb::handle view) { return nb::cast<const View&>(view).data; },
                workspace == nullptr ? nullptr : workspace->data, reinterpret_cast<Stream>(stream));
          },
          nb::arg("inputs"), nb::arg("results"), nb::arg("workspace").none(), nb::arg("stream"));
}

void bind_records(nb::module_& module) {
  nb::class_<RecordPlan>(module, "RecordPlan")
      .def(nb::init<const Engine&, const Problem&, Numbers, Numbers, std::int64_t>(), WithoutGil())
      .def_prop_ro("record_bytes", &RecordPlan::record_bytes)
      .def_prop_ro("workspace_bytes", &RecordPlan::workspace_bytes)
      .def("reduce",
           [](const RecordPlan& self, const nb::list& inputs, RecordPlan::Address records,
              RecordPlan::Address workspace, const std::vector<double>& reals,
              const Numbers& wholes, RecordPlan::Address stream) {
             const std::vector<ConstBuffer> arrays = buffers_of(inputs);
             const Unlocked unlocked;
             self.reduce(arrays, records, workspace, reals, wholes, stream);
           })
      .def("merge", &RecordPlan::merge, WithoutGil())
      .def("finish", &RecordPlan::finish, WithoutGil());
}

void bind_arrays(nb::module_& module) {
  nb::class_<View>(module, "View")
      .def(
          "__init__",
          [](View* self, nb::handle capsule, OptionalName type, std::optional<int> device) {
            new (self) View(View::of_capsule(capsule, optional_type(type), device));
          },
          nb::arg("capsule").none(), nb::arg("type") = nb::none(), nb::arg("device") = nb::none())
      .def_static("of_list", &view_of_list)
      .def_ro("layout", &View::layout)
      .def_ro("writable", &View::writable)
      .def("lies_in_storage_of", [](const View& self, nb::handle tensor) {
        return lies_in_storage(tensor, self.reach());
      });

  module.def("arrays_of_list", [](const nb::bytes& items) {
    std::vector<std::pair<std::string_view, Numbers>> arrays;
    for (Tensor& tensor : tensors_in(items)) {
      arrays.emplace_back(name_of(tensor.type.value_or(Type::f32)), std::move(tensor.lengths));
    }
    return arrays;
  });

  nb::class_<Memory>(module, "Memory")
      .def(nb::init<std::uintptr_t, std::int64_t, const Numbers&, const Numbers&>())
      .def("may_overlap", &Memory::may_overlap)
      .def("may_overlap_itself", &Memory::may_overlap_itself);

  nb::class_<Exchange>(module, "Exchange")
      .def(nb::init<nb::handle>(), nb::arg("capsule").none())
      .def("view", &Exchange::view)
      .def(
          "run",
          [](const Exchange& self, const BoundPlan& plan, const nb::list& inputs,
             const nb::list& results, nb::handle workspace) {
            self.run(plan, buffers_of(inputs), nb::cast<const View&>(inputs[0]).device, results,
                     workspace);
          },
          nb::arg("plan"), nb::arg("inputs"), nb::arg("results"), nb::arg("workspace").none());
}

}  // namespace
}  // namespace dynreduce::python

NB_MODULE(_native, module) {
  using namespace dynreduce::python;
  // Engines are meant to outlive everything, and PyTorch keeps references to us past its own exit.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  module.attr("version") = DYNREDUCE_VERSION;
  module.def("add_library_folder", &dynreduce::add_library_folder);
  View::layout_type =
      nb::object(nb::module_::import_("dynreduce._layout").attr("Layout")).release();
  export_tables(module);
  bind_transform(module);
  bind_problem(module);
  bind_engine(module);
  bind_arrays(module);
  bind_records(module);
  bind_torch(module);
  bind_warming(module);
}
