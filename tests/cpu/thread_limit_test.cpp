#include "backend/cpu/thread_limit.hpp"

#include <sched.h>

#include <filesystem>
#include <map>

#include "backend/cpu/private_folder.hpp"
#include "cpu/cpu_test.hpp"
#include "dynreduce/log.hpp"

namespace dynreduce::test {
namespace {

class ThreadCount : public testing::Test {
 protected:
  ~ThreadCount() override { follow_thread_limit(nullptr); }

  /// On a machine with 16 processors.
  static int threads_with(const char* variable, const std::string& value) {
    const WithVariable set(variable, value);
    return ThreadLimit(16).now();
  }

 private:
  WithVariable own_{"DYNREDUCE_THREADS", ""};
  WithVariable openmp_{"OMP_NUM_THREADS", ""};
  WithVariable openmp_limit_{"OMP_THREAD_LIMIT", ""};
};

TEST_F(ThreadCount, KeepsToOpenMpsVariables) {
  for (const auto& [text, threads] : std::map<std::string, int>{
           {"", 16}, {"1", 1}, {"4,2", 4}, {" 3 , 8", 3}, {"+5\r", 5}, {"64", 16}}) {
    EXPECT_EQ(threads_with("OMP_NUM_THREADS", text), threads) << text;
  }
  EXPECT_EQ(threads_with("OMP_THREAD_LIMIT", "2"), 2);
}

TEST_F(ThreadCount, WarnsOfABadOpenMpVariableAndGoesOn) {
  std::string warning;
  set_log_callback([&](std::string_view message) { warning = message; });
  for (const std::string text : {"0", "-2", "two", "2x", "1.5", ",2"}) {
    EXPECT_EQ(threads_with("OMP_NUM_THREADS", text), 16);
    EXPECT_TRUE(warning.starts_with("OMP_NUM_THREADS is '" + text + "'")) << warning;
  }
  set_log_callback({});
}

TEST_F(ThreadCount, FollowsALimitThatChangesInPlaceOfOpenMps) {
  static int followed = 0;
  const WithVariable openmp("OMP_NUM_THREADS", "2");
  const ThreadLimit limit(16);
  follow_thread_limit([] { return followed; });
  for (const auto& [asked, threads] : {std::pair{1, 1}, std::pair{8, 8}, std::pair{99, 16}}) {
    followed = asked;
    EXPECT_EQ(limit.now(), threads);
  }
}

TEST_F(ThreadCount, TakesOurOwnVariableBeforeAllElse) {
  const WithVariable openmp("OMP_NUM_THREADS", "1");
  follow_thread_limit([] { return 1; });
  EXPECT_EQ(threads_with("DYNREDUCE_THREADS", "20"), 20);
}

TEST_F(ThreadCount, RefusesWhatIsNotAWholeNumberInRange) {
  for (const std::string text : {"0", "-2", "1025", "99999999999", "two", "2x", "1.5", " 2"}) {
    EXPECT_TRUE(throws(Error::Kind::invalid_argument,
                       "'" + text + "'; it must be a whole number from 1 to 1024",
                       [&] { threads_with("DYNREDUCE_THREADS", text); }));
  }
}

TEST_F(ThreadCount, KeepsToTheAffinity) {
  EXPECT_TRUE(holds_in_forked_child([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    return sched_setaffinity(0, sizeof one, &one) == 0 && ThreadLimit().now() == 1;
  }));
}

/// `files` are under sys/fs/cgroup/ of a mock root.
std::optional<int> quota_with(const std::string& groups,
                              const std::map<std::string, std::string>& files) {
  const PrivateFolder root;
  const auto put = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root.path_of(name)).parent_path());
    root.write(name, text + "\n");
  };
  put("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) put("sys/fs/cgroup/" + name, text);
  const std::optional<int> quota = processors_in_quota(root.path());
  EXPECT_EQ(usable_processors(root.path()),
            std::min(quota.value_or(1024), usable_processors(root.path_of("nothing"))));
  return quota;
}

TEST(CpuQuota, IsTheTightestOfAGroupAndItsAncestorsRoundedUp) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "50000 100000"}}), 1);
  EXPECT_EQ(quota_with("0::/a/b:c/d", {{"a/cpu.max", "800000 100000"},
                                       {"a/b:c/cpu.max", "250000 100000"},
                                       {"a/b:c/d/cpu.max", "max 100000"},
                                       {"a/other/cpu.max", "100000 100000"}}),
            3);
  EXPECT_EQ(quota_with("5:cpuset:/other\n4:cpu,cpuacct:/a/b\n0::/",
                       {{"cpu/a/cpu.cfs_quota_us", "200000"},
                        {"cpu/a/cpu.cfs_period_us", "50000"},
                        {"cpu/a/b/cpu.cfs_quota_us", "-1"},
                        {"cpu/a/b/cpu.cfs_period_us", "100000"},
                        {"cpu/other/cpu.cfs_quota_us", "1000"},
                        {"cpu/other/cpu.cfs_period_us", "1000"}}),
            4);
}

TEST(CpuQuota, IsFoundInAContainerThatIsToldTheHostsPath) {
  EXPECT_EQ(quota_with("3:cpuacct,cpu:/docker/1f2e",
                       {{"cpu/cpu.cfs_quota_us", "200000"}, {"cpu/cpu.cfs_period_us", "100000"}}),
            2);
  EXPECT_EQ(quota_with("0::/docker/1f2e/job",
                       {{"cpu.max", "800000 100000"}, {"job/cpu.max", "500000 100000"}}),
            5);
}

TEST(CpuQuota, IsAbsentWhereNoneIsSetOrReadable) {
  for (const char* text : {"max 100000", "", "100000 0", "soon"}) {
    EXPECT_EQ(quota_with("0::/", {{"cpu.max", text}}), std::nullopt) << text;
  }
  EXPECT_EQ(quota_with("", {}), std::nullopt);
}

}  // namespace
}  // namespace dynreduce::test
