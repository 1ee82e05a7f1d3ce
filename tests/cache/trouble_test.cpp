// Whatever is wrong with a database, the right kernel arrives.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/random.hpp"
#include "tests/cache/fixture.hpp"

namespace dynreduce::test {
namespace {

class CacheTrouble : public CacheTest {
 protected:
  /// Two engines take two kernels each. Returns how many of the four were compiled.
  static int run_jobs() {
    int compiles = 0;
    for (int job = 0; job < 2; ++job) {
      FakeEngine engine;
      for (const int number : {1, 2}) EXPECT_EQ(engine.maker_of(number), "cc 1");
      compiles += engine.compiler.compiles;
    }
    return compiles;
  }

  void expect_ignored_and_untouched(const std::string& reason) {
    const std::string before = user_bytes();
    EXPECT_EQ(run_jobs(), 4);
    EXPECT_TRUE(user_bytes() == before);
    EXPECT_FALSE(folder.read("kernels.db.damaged"));
    expect_one_warning(reason);
  }

  void expect_set_aside() {
    const std::string before = user_bytes();
    EXPECT_EQ(run_jobs(), 2);
    EXPECT_TRUE(folder.read("kernels.db.damaged") == before);
    EXPECT_EQ(verified_entries(user).size(), 2U);
    expect_one_warning("set aside");
  }

  static mode_t mode_of(const std::string& path) {
    struct stat status{};
    EXPECT_EQ(stat(path.c_str(), &status), 0) << path;
    return status.st_mode & ACCESSPERMS;
  }
};

TEST_F(CacheTrouble, AnEmptyFileIsANewDatabase) {
  write_user_bytes("");
  EXPECT_EQ(run_jobs(), 2);
  EXPECT_TRUE(warnings.empty());
}

TEST_F(CacheTrouble, AFileOfOneByteIsNotOurs) {
  write_user_bytes("x");  // SQLite itself would take it for an empty database.
  expect_ignored_and_untouched("not a dynreduce kernel database");
}

TEST_F(CacheTrouble, AnotherProgramsDatabaseIsLeftAlone) {
  write_user_bytes("");
  run_sql(user, "PRAGMA journal_mode = WAL; CREATE TABLE kernels (name)");
  expect_ignored_and_untouched("not a dynreduce kernel database");
}

TEST_F(CacheTrouble, ALaterFormatIsLeftAlone) {
  run_jobs();
  run_sql(user, "PRAGMA user_version = 3");
  expect_ignored_and_untouched("later format 3");
}

TEST_F(CacheTrouble, ATruncatedDatabaseIsSetAside) {
  run_jobs();
  write_user_bytes(user_bytes().substr(0, 5000));
  expect_set_aside();
}

TEST_F(CacheTrouble, ADatabaseWithoutItsTableIsSetAside) {
  run_jobs();
  run_sql(user, "DROP TABLE kernels");
  expect_set_aside();
}

TEST_F(CacheTrouble, ADamagedSystemDatabaseIsLeftAlone) {
  run_jobs();
  write_user_bytes(user_bytes().substr(0, 5000));
  ship();
  expect_ignored_and_untouched("damaged");
}

TEST_F(CacheTrouble, AMissingSystemDatabaseIsReported) {
  set_variable("DYNREDUCE_SYSTEM_CACHE", folder.path_of("missing.db"));
  EXPECT_EQ(run_jobs(), 2);
  EXPECT_FALSE(folder.read("missing.db"));
  expect_one_warning("missing.db': it does not exist");
}

TEST_F(CacheTrouble, ADamagedEntryIsReplaced) {
  run_jobs();
  run_sql(user, "UPDATE kernels SET binary = 'evil' WHERE id = 1");
  EXPECT_EQ(run_jobs(), 1);
  EXPECT_EQ(verified_entries(user).size(), 2U);
  expect_one_warning("is damaged");
}

TEST_F(CacheTrouble, NoDamageAnywhereInTheFileGivesAWrongBinary) {
  for (const int number : {1, 2}) {
    FakeEngine("cc 1").maker_of(number);
    FakeEngine("cc 2").maker_of(number);
  }
  const std::string sound = user_bytes();
  Random random(1);
  for (int trial = 0; trial < 100; ++trial) {
    std::string bytes = sound;
    // The structure lies at the two ends of a page.
    for (int flip = 0; flip < 6; ++flip) {
      const i64 page = random.between(0, std::ssize(sound) / 4096 - 1);
      const i64 offset = (4096 + random.among({-1, 1}) * random.up_to(2000)) % 4096;
      bytes.at(page * 4096 + offset) ^= static_cast<char>(random.between(1, 255));
    }
    if (random.one_in(8)) bytes.resize(random.up_to(std::ssize(sound)));
    write_user_bytes(bytes);
    SCOPED_TRACE(trial);
    run_jobs();
  }
  EXPECT_EQ(warnings.size(), 1U);
}

TEST_F(CacheTrouble, APipeIsNotOpened) {
  ASSERT_EQ(mkfifo(user.c_str(), 0600), 0);
  EXPECT_EQ(run_jobs(), 4);
  expect_one_warning("not a regular file");
}

TEST_F(CacheTrouble, ABadLimitIsReportedAndIgnored) {
  set_variable("DYNREDUCE_CACHE_LIMIT", user);
  EXPECT_EQ(run_jobs(), 2);
  expect_one_warning("DYNREDUCE_CACHE_LIMIT is '" + user);
}

TEST_F(CacheTrouble, ALimitOnFileSizesDoesNotKillTheProcess) {
  EXPECT_TRUE(child_succeeded(start_child([&] {
    const rlimit limit{150'000, 150'000};
    if (setrlimit(RLIMIT_FSIZE, &limit) != 0) return false;
    FakeEngine engine;
    for (int number = 1; number <= 30; ++number) engine.maker_of(number);
    return warnings.size() == 1;
  })));
  EXPECT_FALSE(verified_entries(user).empty());
}

TEST_F(CacheTrouble, TheDatabaseIsCreatedPrivateWhateverTheMask) {
  set_variable("DYNREDUCE_CACHE", folder.path_of("a/b/kernels.db"));
  const mode_t mask = umask(0);
  EXPECT_EQ(run_jobs(), 2);
  umask(mask);
  EXPECT_EQ(mode_of(folder.path_of("a")), 0700U);
  EXPECT_EQ(mode_of(folder.path_of("a/b/kernels.db")), 0600U);
}

TEST_F(CacheTrouble, ALinkLeadsToTheDatabase) {
  ASSERT_EQ(symlink("elsewhere.db", user.c_str()), 0);
  EXPECT_EQ(run_jobs(), 2);
  write_user_bytes(user_bytes().substr(0, 5000));
  EXPECT_EQ(run_jobs(), 2);
  EXPECT_EQ(verified_entries(folder.path_of("elsewhere.db")).size(), 2U);
}

TEST_F(CacheTrouble, ADatabaseThatTheGroupCanWriteIsIgnored) {
  run_jobs();
  ASSERT_EQ(chmod(user.c_str(), 0620), 0);
  expect_ignored_and_untouched("others can write to it (mode 620");
}

TEST_F(CacheTrouble, ADatabaseThatOthersCanReplaceIsIgnored) {
  run_jobs();
  ASSERT_EQ(chmod(folder.path().c_str(), 01777), 0);
  EXPECT_EQ(run_jobs(), 0);
  ASSERT_EQ(chmod(folder.path().c_str(), 0777), 0);
  expect_ignored_and_untouched("others can write to its folder");
}

TEST_F(CacheTrouble, ADatabaseWhoseJournalOthersCanWriteIsIgnored) {
  run_jobs();
  folder.write("kernels.db-journal", "");
  ASSERT_EQ(chmod((user + "-journal").c_str(), 0606), 0);
  expect_ignored_and_untouched("others can write to its journal");
}

TEST_F(CacheTrouble, AnotherUsersDatabaseIsIgnored) {
  run_jobs();
  if (chown(user.c_str(), 12345, 12345) != 0) GTEST_SKIP() << "only root can give a file away";
  expect_ignored_and_untouched("belongs to user 12345");
}

}  // namespace
}  // namespace dynreduce::test
