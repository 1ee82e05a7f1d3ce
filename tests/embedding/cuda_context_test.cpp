// The engine inside an application that manages CUDA's contexts and streams itself.
#include <chrono>
#include <future>
#include <thread>

#include "application.hpp"

namespace dynreduce::test {
namespace {

/// Column sums that take a workspace and two launches, with their memory in the current context.
struct ColumnSums {
  static constexpr std::int64_t columns = 128;

  /// With an engine of its own, so that the test's has loaded no kernel yet.
  static std::int64_t rows_that_take_a_workspace() {
    const Engine engine({.backend = Backend::cuda});
    return doubled_until(32'000, [&](std::int64_t count) {
      return engine.prepare(sum_problem(count, columns, 0)).workspace_bytes() > 0;
    });
  }

  [[nodiscard]] std::vector<float> results() { return lane.download<float>(output, columns); }
  void clear() { call_cuda("cuMemsetD8Async", output.data, '\0', output.bytes, lane.stream()); }

  const std::int64_t rows = rows_that_take_a_workspace();
  const Problem problem = sum_problem(rows, columns, 0);
  const std::vector<float> values = whole_numbers(rows * columns, 3);
  const std::vector<float> expected = sums_of(values, rows, columns, 0);
  Lane lane{Backend::cuda};
  const Buffer input = lane.upload(values);
  const Buffer output = lane.upload(std::vector<float>(columns));
};

bool primary_context_is_active() {
  unsigned flags = 0;
  int active = 0;
  call_cuda("cuDevicePrimaryCtxGetState", 0, &flags, &active);
  return active != 0;
}

/// Makes every kind of call, the engine's last included, and expects none to change the context.
void use_up(std::optional<Engine>& engine, ColumnSums& sums) {
  void* const before = current_cuda_context();
  const Output output{.values = sums.output};
  engine->reduce(sums.problem, sums.input, output, sums.lane.stream());
  EXPECT_EQ(current_cuda_context(), before);
  std::optional<Plan> plan = engine->prepare(sums.problem);
  EXPECT_EQ(current_cuda_context(), before);
  EXPECT_THROW(engine->reduce(sums.problem, nullptr, output, sums.lane.stream()), Error);
  EXPECT_EQ(current_cuda_context(), before);
  call_cuda("cuStreamSynchronize", sums.lane.stream());
  engine.reset();
  plan.reset();
  EXPECT_EQ(current_cuda_context(), before);
}

class OwnCudaContext : public InApplication {
 protected:
  void SetUp() override {
    InApplication::SetUp();
    if (IsSkipped()) return;
    primary_was_active = primary_context_is_active();
    sums.emplace();
    engine.emplace(EngineOptions{.backend = Backend::cuda});
    ASSERT_EQ(current_cuda_context(), context->get());
  }

  void reduce(const Buffer& input) {
    engine->reduce(sums->problem, input, {.values = sums->output}, sums->lane.stream());
  }

  bool primary_was_active = false;
  std::optional<ColumnSums> sums;
  std::optional<Engine> engine;
};

TEST_P(OwnCudaContext, IsUsedInsteadOfThePrimaryOne) {
  use_up(engine, *sums);
  EXPECT_EQ(sums->results(), sums->expected);
  EXPECT_EQ(primary_context_is_active(), primary_was_active);
}

TEST_P(OwnCudaContext, ServesAFreshThreadThatHasNone) {
  std::jthread([&] {
    EXPECT_EQ(current_cuda_context(), nullptr);
    use_up(engine, *sums);
  }).join();
  EXPECT_EQ(sums->results(), sums->expected);
}

TEST_P(OwnCudaContext, ServesAThreadThatIsInAnother) {
  {
    const OwnContext another;
    use_up(engine, *sums);
  }
  EXPECT_EQ(current_cuda_context(), context->get());
  EXPECT_EQ(sums->results(), sums->expected);
}

TEST_P(OwnCudaContext, GivesWayToThePrimaryOneForAnEngineMadeWithoutAny) {
  std::jthread([] {
    std::optional<Engine> primary_engine(EngineOptions{.backend = Backend::cuda});
    EXPECT_EQ(current_cuda_context(), nullptr);
    void* primary = nullptr;
    call_cuda("cuDevicePrimaryCtxRetain", &primary, 0);
    call_cuda("cuCtxSetCurrent", primary);
    ColumnSums primary_sums;
    use_up(primary_engine, primary_sums);
    EXPECT_EQ(primary_sums.results(), primary_sums.expected);
  }).join();
}

TEST_P(OwnCudaContext, WorkWaitsItsTurnOnTheStreamAndTheCallDoesNot) {
  const Plan plan = engine->prepare(sums->problem);
  ASSERT_GT(plan.workspace_bytes(), 0);
  const Buffer workspace = sums->lane.allocate(plan.workspace_bytes());
  const Buffer late_input = sums->lane.upload(std::vector<float>(sums->values.size()));
  const Buffer second_output = sums->lane.allocate(sums->output.bytes);
  reduce(late_input);

  // The stream stalls until both calls have returned, and only then gets their input.
  std::promise<void> returned;
  struct Gate {
    std::future<void> open;
    bool opened_in_time = false;
  } gate{returned.get_future()};
  const auto stall = +[](void* data) {
    Gate& own = *static_cast<Gate*>(data);
    own.opened_in_time = own.open.wait_for(std::chrono::seconds(10)) == std::future_status::ready;
  };
  const Stream stream = sums->lane.stream();
  call_cuda("cuLaunchHostFunc", stream, stall, &gate);
  call_cuda("cuMemcpyAsync", late_input.data, sums->input.data, late_input.bytes, stream);
  plan.run(late_input, {.values = second_output}, workspace, stream);
  reduce(late_input);
  returned.set_value();

  EXPECT_EQ(sums->results(), sums->expected);
  EXPECT_EQ(sums->lane.download<float>(second_output, ColumnSums::columns), sums->expected);
  EXPECT_TRUE(gate.opened_in_time);
}

TEST_P(OwnCudaContext, TheFirstCallCanBeCapturedInAGraph) {
  constexpr int strictest_mode = 0;
  const Stream stream = sums->lane.stream();
  void* graph = nullptr;
  void* instance = nullptr;
  call_cuda("cuStreamBeginCapture_v2", stream, strictest_mode);
  reduce(sums->input);
  call_cuda("cuStreamEndCapture", stream, &graph);
  EXPECT_EQ(sums->results(), std::vector<float>(ColumnSums::columns));

  call_cuda("cuGraphInstantiateWithFlags", &instance, graph, 0ULL);
  for (int replay = 0; replay < 2; ++replay) {
    sums->clear();
    call_cuda("cuGraphLaunch", instance, stream);
    EXPECT_EQ(sums->results(), sums->expected);
  }
  call_cuda("cuGraphExecDestroy", instance);
  call_cuda("cuGraphDestroy", graph);
}

INSTANTIATE_TEST_SUITE_P(, OwnCudaContext, testing::Values(Backend::cuda),
                         [](const auto&) { return "cuda"; });

}  // namespace
}  // namespace dynreduce::test
