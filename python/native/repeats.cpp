#include "python/native/repeats.hpp"

#include <utility>

#include "python/native/pytorch_threads.hpp"

namespace dynreduce::python {
namespace {

/// The key's tensors are then x, the operands, and any `out`.
bool fill(CallKey& key, nb::handle x, nb::handle arguments, nb::handle out,
          const nb::tuple& operands) {
  key.add(x);
  key.add(operands);
  key.add(out);
  const std::size_t arrays = key.tensors().size();
  key.add(arguments);
  // A tensor among the arguments, such as an eps, counts by a value that the key does not hold.
  return key.valid() && key.tensors().size() == arrays;
}

}  // namespace

Repeats::Repeats(std::optional<Exchange> exchange, std::shared_ptr<const ArrayReader> reader,
                 std::size_t capacity, nb::handle operation_type)
    : exchange_(exchange),
      reader_(std::move(reader)),
      operation_type_(nb::borrow(operation_type)),
      recipes_(capacity) {}

void Repeats::remember(nb::handle x, nb::handle arguments, nb::handle out,
                       const nb::tuple& operands, nb::handle call) {
  CallKey key(*reader_, operation_type_);
  if (!fill(key, x, arguments, out, operands)) return;

  Recipe recipe{
      .device = exchange_ ? exchange_->described(x).device : nb::dlpack::device{dlpack::cpu, 0},
      .steps = {{.plan = nb::cast<const BoundPlan&>(call.attr("plan")),
                 .inputs = {},
                 .outputs = {},
                 .workspace = {Recipe::no_slot, 0}}},
      .nested = call.attr("nested")};
  Recipe::Step& step = recipe.steps[0];
  int slot = 0;
  while (std::cmp_less_equal(slot, operands.size())) step.inputs.emplace_back(slot++, 0);
  if (!out.is_none()) recipe.results.push_back(slot++);
  for (const nb::handle allocate : nb::cast<nb::list>(call.attr("allocators"))) {
    recipe.allocators.push_back(nb::borrow(allocate));
    recipe.results.push_back(slot++);
  }
  for (const int result : recipe.results) step.outputs.emplace_back(result, 0);
  if (const nb::object allocate = call.attr("allocate_workspace"); !allocate.is_none()) {
    recipe.allocators.push_back(allocate);
    recipe.scratch_bytes = step.plan.workspace_bytes();
    step.workspace.first = slot;
  }
  if (nb::cast<bool>(call.attr("gives_scalar"))) recipe.scalar_like = recipe.allocators[0]();
  recipe.is_brief = nb::cast<bool>(call.attr("is_brief"));
  recipes_.remember(key, std::move(recipe));
}

nb::object Repeats::run(nb::handle x, nb::handle arguments, nb::handle out,
                        const nb::tuple& operands) const {
  CallKey key(*reader_, operation_type_);
  if (!fill(key, x, arguments, out, operands) || !key.all_usable()) return nb::none();
  const auto recipe = recipes_.find(key);
  if (!recipe) return nb::none();
  if (!exchange_) return recipe->run(nullptr, *reader_, key);
  const BorrowedThreads borrowed = borrow_spinning_threads();
  return recipe->run(&*exchange_, *reader_, key);
}

}  // namespace dynreduce::python
