// Stopping kernels and compilers. The work would never end, or not for hours, so no test needs a
// clock.
#include "core/interruption.hpp"

#include <sys/stat.h>

#include <array>
#include <cfenv>
#include <filesystem>
#include <thread>

#include "backend/abandonable_compiler.hpp"
#include "backend/cpu/host_compiler.hpp"
#include "backend/cpu/private_folder.hpp"
#include "cpu/cpu_test.hpp"
#include "dynreduce/engine.hpp"

namespace dynreduce::test {
namespace {

struct StopRequest {};

void request_stop() { throw StopRequest(); }

/// Each output sums `count` elements of `x`, from its own start on, `repeats` times over.
Problem overlapping_sums(std::int64_t outputs, std::int64_t repeats, std::int64_t count) {
  return {.lengths = {outputs, repeats, count},
          .strides = {1, 0, 1},
          .axes = {1, 2},
          .operations = {{Op::sum}}};
}

std::vector<float> sums_by(const Plan& plan, const std::vector<float>& x, std::size_t count) {
  std::vector<float> sums(count);
  std::vector<std::byte> workspace(plan.workspace_bytes());
  const std::array outputs{Output{.values = sums.data()}};
  plan.run(x.data(), outputs, {workspace.data(), workspace.size()});
  return sums;
}

TEST(Interruption, StopsEveryThreadWithinATaskAndLeavesTheEngineUsable) {
  const std::vector<float> x(1 << 21, 1);
  for (const char* threads : {"1", "3"}) {
    const WithVariable limit("DYNREDUCE_THREADS", threads);
    const Engine engine({.backend = Backend::cpu});
    const Plan endless = engine.prepare(overlapping_sums(1 << 20, 256, 1 << 19));
    const Plan brief = engine.prepare(overlapping_sums(1 << 10, 2, 1 << 10));
    const Interruptible interruptible(request_stop);
    EXPECT_THROW(sums_by(endless, x, 1 << 20), StopRequest);
    const Interruptible calm([] {});
    EXPECT_EQ(sums_by(brief, x, 1 << 10), std::vector<float>(1 << 10, 2048));
  }
}

TEST(Interruption, ACheckThatReturnsChangesNoBitWhateverItDoes) {
  const WithVariable limit("DYNREDUCE_THREADS", "2");
  const Engine engine({.backend = Backend::cpu});
  const std::vector<float> x(1 << 16, 0.1F);
  const Plan brief = engine.prepare(overlapping_sums(1 << 10, 2, 1 << 10));
  const std::vector<float> brief_sums = sums_by(brief, x, 1 << 10);
  int checks = 0;
  static std::function<void()> handler;
  handler = [&] {
    ++checks;
    std::fesetround(FE_UPWARD);
    const Interruptible inner([] {});
    EXPECT_EQ(sums_by(brief, x, 1 << 10), brief_sums);
  };
  for (std::int64_t repeats = 64; checks == 0; repeats *= 2) {
    const Plan plan = engine.prepare(overlapping_sums(64, repeats, 1 << 15));
    const std::vector<float> undisturbed = sums_by(plan, x, 64);
    const Interruptible interruptible([] { handler(); });
    const std::vector<float> disturbed = sums_by(plan, x, 64);
    std::fesetround(FE_TONEAREST);
    EXPECT_EQ(disturbed, undisturbed);
  }
}

TEST(Interruption, StopsTheHostCompilerAndRemovesItsFolder) {
  const PrivateFolder folder;
  folder.write("c++", "#!/bin/sh\nexec sleep 3600\n");
  ASSERT_EQ(chmod(folder.path_of("c++").c_str(), 0700), 0);
  ASSERT_EQ(mkdir(folder.path_of("tmp").c_str(), 0700), 0);
  const WithVariable chosen("DYNREDUCE_CXX", folder.path_of("c++"));
  const WithVariable within("TMPDIR", folder.path_of("tmp"));
  const Interruptible interruptible(request_stop);
  EXPECT_THROW((void)HostCompiler().shared_object("", {}), StopRequest);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path_of("tmp")));
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), 0) << "a child has not been reaped";
}

struct ScriptedCompiler final : Compiler {
  explicit ScriptedCompiler(std::function<Binary()> its_work) : work(std::move(its_work)) {}

  [[nodiscard]] std::string version() const override { return "1"; }
  [[nodiscard]] std::vector<std::string> options() const override { return {}; }
  [[nodiscard]] Binary compile(const std::string& /*source*/) const override { return work(); }

  std::function<Binary()> work;
};

Binary compile_abandonably(std::function<Binary()> work) {
  return abandonable(std::make_unique<ScriptedCompiler>(std::move(work)))->compile("");
}

TEST(Interruption, PassesOnAVendorCompilersBinaryAndError) {
  const Interruptible interruptible([] {});
  EXPECT_EQ(compile_abandonably([] { return Binary(3); }), Binary(3));
  EXPECT_TRUE(throws(Error::Kind::compile_failed, "its log", [] {
    compile_abandonably([]() -> Binary { throw Error(Error::Kind::compile_failed, "its log"); });
  }));
}

TEST(Interruption, WalksAwayFromAVendorCompilerButEndsNoThreadBeforeIt) {
  std::promise<void> walked_away;
  std::atomic<bool> finished = false;
  std::thread([&] {
    const Interruptible interruptible(request_stop);
    EXPECT_THROW(compile_abandonably([&] {
                   walked_away.get_future().wait();
                   std::this_thread::sleep_for(std::chrono::milliseconds(50));
                   finished = true;
                   return Binary(1);
                 }),
                 StopRequest);
    walked_away.set_value();
  }).join();
  EXPECT_TRUE(finished);
}

}  // namespace
}  // namespace dynreduce::test
