#include "properties/sharding.hpp"

#include <algorithm>
#include <numeric>

#include "api/access.hpp"
#include "shards/steps.hpp"
#include "support/placed_trial.hpp"

namespace dynreduce::test {
namespace {

DeviceBuffer poisoned_buffer(Random& random, Device& device, std::size_t bytes) {
  DeviceBuffer buffer(device, bytes);
  buffer.fill(static_cast<std::byte>(random.bits()));
  return buffer;
}

StatesBytes downloaded(const DeviceBuffer& buffer, std::size_t bytes, std::size_t offset = 0) {
  StatesBytes states(bytes);
  buffer.download(states, offset);
  return states;
}

/// A plan that only merges and finishes. Its shard is empty, unless the whole has no axes.
ShardPlan merging_plan(Sharder& sharder, const Problem& whole) {
  const std::vector<i64> zeros(broadcast_lengths(whole).size());
  Random random(0);
  return sharder.prepare(random, piece_of(whole, zeros, zeros));
}

}  // namespace

Piece piece_of(const Problem& whole, const std::vector<i64>& offsets,
               const std::vector<i64>& lengths) {
  Piece piece{whole, {broadcast_lengths(whole), offsets}};
  const Reduction reduction = checked_but_for_indices(whole);
  for (std::size_t array = 0; array <= whole.operands.size(); ++array) {
    std::vector<i64> strides;
    strides.reserve(lengths.size());
    for (const LogicalAxis& axis : reduction.axes) strides.push_back(axis.strides.at(array));
    if (std::ranges::count(lengths, 0) == 0) {
      piece.distances.at(array) =
          std::inner_product(offsets.begin(), offsets.end(), strides.begin(), i64{0});
    }
    (array == 0 ? piece.problem.lengths : piece.problem.operands[array - 1].lengths) = lengths;
    (array == 0 ? piece.problem.strides : piece.problem.operands[array - 1].strides) = strides;
  }
  return piece;
}

std::vector<Piece> random_tiling(Random& random, const Problem& whole) {
  const std::vector<i64> all = broadcast_lengths(whole);
  std::vector<Piece> pieces{piece_of(whole, std::vector<i64>(all.size()), all)};
  for (i64 cuts = all.empty() ? 0 : random.between(0, 7); cuts > 0; --cuts) {
    Piece& piece = pieces[random.between(0, std::ssize(pieces) - 1)];
    std::vector<i64> offsets = piece.shard.offsets;
    std::vector<i64> lengths = piece.problem.lengths;
    const i64 axis = random.between(0, std::ssize(lengths) - 1);
    const i64 length = lengths[axis];
    lengths[axis] = random.between(0, length);
    piece = piece_of(whole, offsets, lengths);
    offsets[axis] += lengths[axis];
    lengths[axis] = length - lengths[axis];
    pieces.push_back(piece_of(whole, offsets, lengths));
  }
  random.shuffle(pieces);
  return pieces;
}

Schedule Sharder::schedule(Random& random, const Reduction& reduction, const DeviceInfo& device) {
  if (!focus_) return plan(reduction, device);
  const Layout layout = normalise(reduction);
  const Request request{reduction, layout, device, exhaustive_search()};
  const auto choices_of = [&](const Solver& solver, const Variant& variant, bool splits) {
    std::vector<Choice> choices;
    for (const Choice& choice : solver.offer(request).choices) {
      if (choice.variant == variant && choice.splits <= (splits ? 16 : 1))
        choices.push_back(choice);
    }
    return choices;
  };
  if (focus_->solver != nullptr) {
    if (const auto own = choices_of(*focus_->solver, focus_->variant, true); !own.empty()) {
      ++focused;
      return schedule_of(*focus_->solver, request, random.among(own));
    }
  }
  const Solver& general = **std::ranges::find(solvers_for(device), "general", &Solver::name);
  const auto any =
      choices_of(general, general.variants(reduction.computation, device).at(0), false);
  return any.empty() ? plan(reduction, device) : schedule_of(general, request, random.among(any));
}

ShardPlan Sharder::prepare(Random& random, const Piece& piece) {
  return detail::Access::plan_of(std::make_shared<detail::ShardSteps>(
      detail::Access::shared_state_of(engine_), piece.problem, piece.shard,
      [&](const Reduction& own, const DeviceInfo& device) {
        return schedule(random, own, device);
      }));
}

StatesBytes Sharder::reduce(Random& random, const Trial& trial, const Piece& piece) {
  const ShardPlan plan = prepare(random, piece);
  Device& device = device_of(engine_);
  const PlacedTrial placed(engine_, trial);
  const DeviceBuffer states = poisoned_buffer(random, device, plan.states_bytes());
  const DeviceBuffer workspace =
      poisoned_buffer(random, device, random.one_in(4) ? 0 : plan.workspace_bytes());
  std::vector<double> parameters;
  for (const HostOutput& output : trial.outputs) {
    parameters.insert(parameters.end(), output.parameters.begin(), output.parameters.end());
  }
  std::vector<ConstBuffer> arrays{placed.input()};
  arrays.insert(arrays.end(), placed.operands().begin(), placed.operands().end());
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Type type = i == 0 ? trial.input.type : trial.operands[i - 1].type;
    arrays[i] = static_cast<const std::byte*>(arrays[i].data) +
                piece.distances.at(i) * static_cast<i64>(size_of(type));
  }
  const DeviceStream stream(device);
  const std::function<void()> work = [&] {
    plan.reduce(arrays[0], states.buffer(), workspace.buffer(), stream.get(), parameters, {},
                std::span(arrays).subspan(1));
  };
  const auto queue = workspace.size() > 0 && random.one_in(4) ? stream.capture(work) : work;
  queue();
  stream.synchronize();
  return downloaded(states, states.size());
}

StatesBytes Sharder::merge(Random& random, const Problem& whole,
                           const std::vector<StatesBytes>& parts) {
  const ShardPlan plan = merging_plan(*this, whole);
  const std::size_t bytes = plan.states_bytes();
  std::vector<std::size_t> places(parts.size() + 1);
  std::iota(places.begin(), places.end(), 0);
  if (random.one_in(2)) random.shuffle(places);
  DeviceBuffer memory = poisoned_buffer(random, device_of(engine_), places.size() * bytes);
  std::vector<ConstBuffer> buffers;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    memory.upload(parts[i], places[i] * bytes);
    buffers.emplace_back(memory.data() + places[i] * bytes, parts[i].size());
  }
  const std::size_t target = bytes * (random.one_in(2) ? random.among(places) : places.back());
  const DeviceStream stream(device_of(engine_));
  plan.merge(buffers, {memory.data() + target, bytes}, stream.get());
  stream.synchronize();
  return downloaded(memory, bytes, target);
}

StatesBytes Sharder::merge_anyhow(Random& random, const Problem& whole,
                                  std::vector<StatesBytes> parts) {
  if (random.one_in(4)) parts.push_back(merge(random, whole, {}));
  while (parts.size() > 1) {
    random.shuffle(parts);
    const auto first = parts.end() - random.between(1, std::ssize(parts));
    *first = merge(random, whole, {first, parts.end()});
    parts.erase(first + 1, parts.end());
  }
  return parts.front();
}

std::vector<HostOutput> Sharder::finish(const Trial& trial, const StatesBytes& states) {
  const ShardPlan plan = merging_plan(*this, trial.problem);
  DeviceBuffer memory(device_of(engine_), states.size());
  memory.upload(states);
  PlacedTrial placed(engine_, trial);
  return placed.results_of([&](const DeviceStream& stream) {
    plan.finish(memory.buffer(), placed.outputs(), stream.get());
  });
}

std::vector<HostOutput> Sharder::reduce_whole(Random& random, const Trial& trial) {
  const Reduction reduction = checked(trial.problem);
  const Schedule chosen =
      reduction.outputs == 0 ? Schedule{} : schedule(random, reduction, device_of(engine_).info());
  return PlacedTrial(engine_, trial).run(detail::Access::load(engine_, reduction, chosen));
}

}  // namespace dynreduce::test
