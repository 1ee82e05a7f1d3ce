// What cannot be reached, or not quickly, through the driver's command line.
#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>

#include "host/driver_online/host_memory.hpp"
#include "host/driver_online/npy_header.hpp"
#include "host/driver_online/sources.hpp"
#include "tests/driver/npy_fuzz_target.hpp"

namespace dynreduce::driver {
namespace {

std::string small_npy_file() {
  return npy_header_for(Type::i16, std::vector<i64>{2, 3}) + std::string(12, 'x');
}

TEST(NpyReader, RefusesEveryTruncation) {
  const std::string file = small_npy_file();
  EXPECT_TRUE(npy_is_accepted(file));
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_FALSE(npy_is_accepted(file.substr(0, size))) << size;
  }
}

TEST(NpyReader, SurvivesSeededMutations) {
  const auto words = std::to_array<std::string>(
      {"9", "0,", "-", "4294967296,", "99999999999999999999", "(", ")", "'", "[", "}", ">", "b1",
       "f8", "True ", "\xff", "\2", "\x1b", " "});
  std::mt19937 random(1);
  int accepted = 0;
  const int trials = 5000;
  for (int trial = 0; trial < trials; ++trial) {
    std::string file = small_npy_file();
    for (auto edits = 1 + random() % 3; edits > 0; --edits) {
      const std::string& word = words[random() % words.size()];
      file.replace(random() % 80, random() % (word.size() + 2), word);
    }
    accepted += npy_is_accepted(file) ? 1 : 0;
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, trials / 2);
}

TEST(RandomSource, GivesTheSameElementsInPiecesOfAnySize) {
  std::vector<std::byte> whole(50'000);
  std::vector<std::byte> pieced(whole.size());
  random_source(Type::u8, integers_between(1, 4), 7)(whole);
  const Source source = random_source(Type::u8, integers_between(1, 4), 7);
  for (std::size_t at = 0; at < pieced.size(); at += 625) source({&pieced[at], 625});
  EXPECT_EQ(pieced, whole);
  EXPECT_EQ(std::set(whole.begin(), whole.end()),
            (std::set{std::byte{1}, std::byte{2}, std::byte{3}, std::byte{4}}));
}

class HostMemory : public testing::Test {
 protected:
  void SetUp() override {
    put("proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 9 kB\nSwapFree: 1 kB");
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void put(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root_ / name).parent_path());
    std::ofstream(root_ / name) << text << '\n';
  }
  [[nodiscard]] std::uint64_t available() const { return available_host_bytes(root_); }

 private:
  std::filesystem::path root_ = testing::TempDir() + "host-memory-" + std::to_string(getpid());
};

TEST_F(HostMemory, CountsAvailableMemoryAndSwap) { EXPECT_EQ(available(), 10 * 1024); }

TEST_F(HostMemory, ObeysTheTightestAncestorGroup) {
  put("proc/self/cgroup", "0::/outer/inner");
  put("sys/fs/cgroup/outer/inner/memory.max", "max");
  put("sys/fs/cgroup/outer/memory.max", "5000");
  put("sys/fs/cgroup/outer/memory.stat", "anon 1000\nfile 3000");
  EXPECT_EQ(available(), 4000);
}

TEST_F(HostMemory, ObeysAContainersFirstVersionGroup) {
  put("proc/self/cgroup", "5:devices:/\n4:memory:/not/mounted");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000");
  put("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 500");
  EXPECT_EQ(available(), 2500);
}

}  // namespace
}  // namespace dynreduce::driver
