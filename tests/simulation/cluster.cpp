#include "simulation/cluster.hpp"

#include <algorithm>
#include <utility>

#include "core/errors.hpp"

namespace dynreduce::simulation {
namespace {

using State = Cluster::State;
using Thread = Cluster::Thread;

const char* activity_of(State state) {
  switch (state) {
    case State::at_exchange:
      return "an exchange";
    case State::at_barrier:
      return "a barrier";
    case State::at_inbox_opening:
      return "the opening of the inbox";
    default:
      return "the inbox";
  }
}

const Thread* first_in(std::span<const Thread> threads, State state) {
  const auto found = std::ranges::find(threads, state, &Thread::state);
  return found == threads.end() ? nullptr : &*found;
}

}  // namespace

Cluster::Cluster(const SimulatedLaunch& of, std::uint32_t along_x, std::uint32_t split_of_first)
    : launch(of),
      block(along_x),
      first_split(split_of_first),
      shared(of.shape.cluster, SharedMemory(of.shape.shared_bytes, of.poison)),
      threads_(std::size_t{of.shape.cluster} * of.shape.threads) {
  for (std::uint32_t i = 0; i < threads_.size(); ++i) {
    Thread& made = threads_[i];
    made.fiber.start(run_kernel, fiber_stack(i));
    made.stack = {fiber_stack(i), true};
    made.index = i % launch.shape.threads;
    made.rank = i / launch.shape.threads;
    made.may_touch_buffers = !launch.shape.early_start;
  }
}

void Cluster::run_kernel() {
  running->launch.entry(running->launch.arguments.bytes.data());
  running->wait(State::finished, nullptr);
}

void Cluster::wait(State state, const void* site) {
  thread->state = state;
  thread->site = site;
  thread->fiber.switch_to(scheduler_);
}

void Cluster::report(std::string fault) {
  if (fault.empty()) return;
  fault_ = std::move(fault);
  wait(State::finished, nullptr);
}

void Cluster::fail_at(const Thread& culprit, const std::string& fault) const {
  fail(Error::Kind::device_failed, "simulated thread {} of block {}, split {}, {}", culprit.index,
       block, first_split + culprit.rank, fault);
}

bool Cluster::release(std::span<Thread> threads, State state) {
  if (!std::ranges::all_of(threads, [&](const Thread& each) { return each.state == state; })) {
    return false;
  }
  for (Thread& each : threads) {
    if (each.site != threads[0].site) {
      fail_at(each,
              fmt::format("is at {} other than thread {}'s", activity_of(state), threads[0].index));
    }
    each.state = State::ready;
  }
  return true;
}

bool Cluster::exchange_within(std::span<Thread> wave) {
  if (!release(wave, State::at_exchange)) return false;
  std::uint32_t sum_of_words = 0;
  for (const Thread& each : wave) sum_of_words += each.word;
  for (std::size_t lane = 0; lane < wave.size(); ++lane) {
    wave[lane].sum_of_words = sum_of_words;
    const std::size_t source = lane ^ wave[lane].distance;
    if (source >= wave.size()) {
      fail_at(wave[lane],
              fmt::format("exchanges with lane {} of a wave of {}", source, wave.size()));
    }
    wave[lane].received = wave[source].word;
  }
  return true;
}

void Cluster::run_wave(std::span<Thread> wave, std::minstd_rand& random) {
  do {
    const std::size_t order = random();
    for (std::size_t turn = 0; turn < launch.wave_width; ++turn) {
      const std::size_t lane = (turn ^ order) & (launch.wave_width - 1);
      if (lane >= wave.size() || wave[lane].state != State::ready) continue;
      thread = &wave[lane];
      scheduler_.switch_to(thread->fiber);
      if (!fault_.empty()) fail_at(*thread, fault_);
    }
  } while (exchange_within(wave));
}

bool Cluster::release_waiting_threads() {
  const std::size_t block_threads = launch.shape.threads;
  bool released = release(threads_, State::at_inbox_opening);
  for (std::size_t rank = 0; rank < shared.size(); ++rank) {
    if (release(std::span(threads_).subspan(rank * block_threads, block_threads),
                State::at_barrier)) {
      shared[rank].pass_barrier();
      released = true;
    }
  }
  const Thread* const receiver = first_in(threads_, State::awaiting_inbox);
  if (released || receiver == nullptr) return released;
  if (const std::string fault = shared[receiver->rank].deliver(); !fault.empty())
    fail_at(*receiver, fault);
  for (Thread& each : std::span(threads_).subspan(receiver->rank * block_threads, block_threads)) {
    if (each.state == State::awaiting_inbox) each.state = State::ready;
  }
  return true;
}

void Cluster::check_all_finished() {
  for (const State state : {State::at_exchange, State::at_barrier, State::at_inbox_opening}) {
    if (const Thread* const stuck = first_in(threads_, state)) {
      fail_at(*stuck, fmt::format("waits at {} that not all threads reach", activity_of(state)));
    }
  }
  for (const Thread& each : threads_) {
    if (shared[each.rank].has_mail())
      fail_at(each, "ends before the words sent to its block arrive");
  }
}

void Cluster::run(std::minstd_rand& random) {
  std::vector<std::span<Thread>> waves;
  for (Thread& first : threads_) {
    if (first.index % launch.wave_width != 0) continue;
    waves.emplace_back(&first, std::min(launch.wave_width, launch.shape.threads - first.index));
  }
  running = this;
  do {
    std::ranges::shuffle(waves, random);
    for (const std::span<Thread> wave : waves) run_wave(wave, random);
  } while (release_waiting_threads());
  check_all_finished();
}

}  // namespace dynreduce::simulation
