#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/cpu_targets.hpp"
#include "backend/cpu/host_compiler.hpp"
#include "backend/cpu/private_folder.hpp"
#include "backend/cpu/shared_object.hpp"
#include "cpu/cpu_test.hpp"

namespace dynreduce::test {
namespace {

using Kind = Error::Kind;

Binary binary_that_answers(int answer) {
  return HostCompiler().shared_object(
      "extern \"C\" int answer() { return " + std::to_string(answer) + "; }", {"-nostdlib"});
}

int answer_of(const SharedObject& object) {
  return reinterpret_cast<int (*)()>(object.symbol("answer"))();
}

std::string script_in(const PrivateFolder& folder, const std::string& name,
                      const std::string& body) {
  folder.write(name, "#!/bin/sh\n" + body + "\n");
  chmod(folder.path_of(name).c_str(), 0700);
  return folder.path_of(name);
}

TEST(HostCompiler, ReportsTheCompilersLog) {
  EXPECT_TRUE(throws(Kind::compile_failed, "never_declared",
                     [] { (void)HostCompiler().shared_object("int x = never_declared;", {}); }));
}

TEST(HostCompiler, SaysHowACompilerWentWrong) {
  const PrivateFolder folder;
  for (const auto& [body, message] :
       {std::pair{"[ ! -s \"$4\" ] || exit 3", "failed with exit status 3"},
        std::pair{"kill -9 $$", "was killed by signal 9"},
        std::pair{"kill -2 $$", "was killed by signal 2"},
        std::pair{"exit 0", "wrote no binary"}}) {
    const WithVariable chosen("DYNREDUCE_CXX", script_in(folder, "broken", body));
    EXPECT_TRUE(throws(Kind::compile_failed, message, [] { binary_that_answers(1); }));
  }
}

TEST(HostCompiler, IsUnavailableOnlyOnceItIsNeeded) {
  const PrivateFolder empty;
  const WithVariable path("PATH", empty.path());
  const WithVariable unset("DYNREDUCE_CXX", "");
  const auto compiler = make_cpu_compiler(runnable_cpu_targets().back());
  EXPECT_FALSE(compiler->options().empty());
  EXPECT_TRUE(throws(Kind::unavailable, "no C++ compiler", [&] { (void)compiler->version(); }));
  const WithVariable chosen("DYNREDUCE_CXX", "g++ -O0");
  EXPECT_TRUE(throws(Kind::unavailable, "DYNREDUCE_CXX is 'g++ -O0'",
                     [&] { (void)compiler->compile(""); }));
}

TEST(HostCompiler, TakesPathsAsTextAndLeavesNoFileBehind) {
  const PrivateFolder folder;
  const std::string temporary = folder.path_of("my 'temp' $files; é");
  ASSERT_EQ(mkdir(temporary.c_str(), 0700), 0);
  const WithVariable chosen("DYNREDUCE_CXX",
                            script_in(folder, "my \"c++\" $(x)", "exec c++ \"$@\""));
  const WithVariable within("TMPDIR", temporary);
  EXPECT_EQ(answer_of(SharedObject(binary_that_answers(7))), 7);
  EXPECT_EQ(rmdir(temporary.c_str()), 0);
}

TEST(HostCompiler, WorksWithoutTheChosenTemporaryFolderAndWithChildrenIgnored) {
  const PrivateFolder folder;
  const WithVariable missing("TMPDIR", folder.path_of("missing"));
  const auto handler = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(answer_of(SharedObject(binary_that_answers(7))), 7);
  (void)std::signal(SIGCHLD, handler);
}

TEST(HostCompiler, ChangesItsVersionWithAWrapperAndWithWhatItWraps) {
  const PrivateFolder folder;
  const std::string inner = script_in(folder, "inner", "echo release 1");
  const WithVariable chosen("DYNREDUCE_CXX", script_in(folder, "c++", "exec '" + inner + "'"));
  const std::string first = HostCompiler().version();
  EXPECT_EQ(HostCompiler().version(), first);
  script_in(folder, "inner", "echo release 2");
  const std::string second = HostCompiler().version();
  EXPECT_NE(second, first);
  script_in(folder, "c++", "exec '" + inner + "' -O0");
  EXPECT_NE(HostCompiler().version(), second);
}

TEST(PrivateFolder, AdmitsOnlyItsOwner) {
  const PrivateFolder folder;
  struct stat status{};
  ASSERT_EQ(stat(folder.path().c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0700);
}

TEST(SharedObject, KeepsObjectsApartThoughDescriptorsAreReused) {
  const SharedObject one(binary_that_answers(1));
  const SharedObject two(binary_that_answers(2));
  EXPECT_EQ(answer_of(one), 1);
  EXPECT_EQ(answer_of(two), 2);
}

TEST(CpuDevice, RejectsABinaryThatIsNoKernel) {
  const auto device = open_cpu_device(0);
  const auto rejects = [&](const Binary& binary, const std::string& reason) {
    return throws(Kind::device_failed, reason, [&] { (void)device->load(binary); });
  };
  Binary binary = binary_that_answers(1);
  EXPECT_TRUE(rejects(binary, "does not export dynreduce_kernel"));
  binary.resize(binary.size() / 2);
  EXPECT_TRUE(rejects(binary, "not a whole shared object"));
  EXPECT_TRUE(rejects(Binary(100), "not a whole shared object"));
  EXPECT_TRUE(rejects({}, "not a whole shared object"));
}

TEST(CpuDevice, RefusesWhatItDoesNotHave) {
  EXPECT_TRUE(throws(Kind::unavailable, "cpu device 1", [] { open_cpu_device(1); }));
  EXPECT_TRUE(throws(Kind::invalid_argument, cpu_target_names().back(),
                     [] { make_cpu_compiler("native"); }));
  EXPECT_TRUE(throws(Kind::out_of_memory, "do not fit",
                     [] { (void)open_cpu_device(0)->services().allocate(std::size_t{1} << 60); }));
}

TEST(CpuDevice, FallsBackOnEveryLesserTarget) {
  const auto device = open_cpu_device(0);
  std::vector<std::string> targets = device->fallback_targets();
  targets.insert(targets.begin(), device->info().target);
  std::vector<std::string> rising = cpu_target_names();
  rising.erase(rising.begin(), std::ranges::find(rising, targets.back()));
  rising.resize(targets.size());
  EXPECT_EQ(targets, std::vector(rising.rbegin(), rising.rend()));
}

}  // namespace
}  // namespace dynreduce::test
