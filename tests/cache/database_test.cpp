#include "cache/database.hpp"

#include <fmt/core.h>

#include "cache/files.hpp"
#include "cache/settings.hpp"
#include "cache/sha256.hpp"
#include "tests/cache/fixture.hpp"

namespace dynreduce::test {
namespace {

using cache::Entry;

std::string sha256_of(std::string_view text) {
  return cache::Sha256().add(std::as_bytes(std::span(text))).hex();
}

TEST(Sha256, GivesTheDigestsOfTheStandardsExamples) {
  EXPECT_EQ(sha256_of(""), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(sha256_of("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(sha256_of("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
  EXPECT_EQ(sha256_of(std::string(1'000'000, 'a')),
            "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST(Sha256, KeepsFieldsApart) {
  EXPECT_NE(cache::Sha256().add_field("ab").add_field("c").hex(),
            cache::Sha256().add_field("a").add_field("bc").hex());
}

TEST(CacheSizes, CountInThousands) {
  EXPECT_EQ(cache::parse_size("0", "size"), 0);
  EXPECT_EQ(cache::parse_size("4096", "size"), 4096);
  EXPECT_EQ(cache::parse_size("500K", "size"), 500'000);
  EXPECT_EQ(cache::parse_size("256MB", "size"), cache::default_limit_bytes);
  EXPECT_EQ(cache::parse_size("5G", "size"), 5'000'000'000);
}

TEST(CacheSizes, AreRefusedByName) {
  for (const std::string text : {"", "M", "-1", "1.5G", "1 M", "1MM", "9223372036854775807K"}) {
    const std::string message = message_of([&] { cache::parse_size(text, "size"); });
    EXPECT_TRUE(message.starts_with("size is '" + text + "'; it must be")) << message;
  }
}

class CacheSettings : public CacheTest {};

TEST_F(CacheSettings, PlaceTheUsersDatabase) {
  set_variable("HOME", "/home/a");
  set_variable("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(cache::user_database_path(), user);
  set_variable("DYNREDUCE_CACHE", "off");
  EXPECT_EQ(cache::user_database_path(), "");
  set_variable("DYNREDUCE_CACHE", ":memory:");
  EXPECT_EQ(cache::user_database_path(), cache::absolute_path(":memory:"));
  EXPECT_TRUE(cache::user_database_path().starts_with("/"));
  set_variable("DYNREDUCE_CACHE", "");
  EXPECT_EQ(cache::user_database_path(), "/xdg/dynreduce/kernels.db");
  set_variable("XDG_CACHE_HOME", "relative");
  EXPECT_EQ(cache::user_database_path(), "/home/a/.cache/dynreduce/kernels.db");
}

class KernelDatabase : public CacheTest {
 protected:
  KernelDatabase() { cache::create_file(user, cache::Readers::owner); }

  cache::Database opened() { return {user, cache::Access::write, no_patience()}; }

  static Entry entry_from(std::int64_t created, const std::string& compiler = "cc") {
    Entry entry = Entry::of({fmt::format("k{}", created), "t", "h", compiler}, Binary(10'000));
    entry.created = created;
    return entry;
  }
};

TEST_F(KernelDatabase, KeepsTextAsText) {
  const cache::Key key{"'); DROP TABLE kernels; --", "%_", "\"ü\"", "a\nb"};
  opened().put(std::vector{Entry::of(key, {})});
  const std::vector<Entry> found = opened().find(key);
  ASSERT_EQ(found.size(), 1U);
  EXPECT_TRUE(found[0].is_intact());
  EXPECT_TRUE(opened().find({key.signature, "%", key.source_hash, ""}).empty());
}

TEST_F(KernelDatabase, ChecksumCoversTheWholeKey) {
  for (const auto field : {&cache::Key::signature, &cache::Key::target, &cache::Key::source_hash,
                           &cache::Key::compiler}) {
    Entry entry = entry_from(1);
    entry.key.*field += "x";
    EXPECT_FALSE(entry.is_intact());
  }
}

TEST_F(KernelDatabase, FindsOneCompilersEntryOrAllTheNewestFirst) {
  opened().put(std::vector{entry_from(1, "a"), entry_from(1, "b"), entry_from(1, "a")});
  EXPECT_EQ(opened().find({"k1", "t", "h", "b"}).size(), 1U);
  EXPECT_TRUE(opened().find({"k1", "t", "h", "c"}).empty());
  const std::vector<Entry> all = opened().find({"k1", "t", "h", ""});
  ASSERT_EQ(all.size(), 2U);
  EXPECT_EQ(all[0].key.compiler, "a");
}

TEST_F(KernelDatabase, PruningDropsByAgeAndShrinksTheFile) {
  std::vector<Entry> entries;
  for (int created = 40; created > 0; --created) entries.push_back(entry_from(created));
  opened().put(entries);
  const std::int64_t dropped = opened().prune(200'000);
  EXPECT_LE(user_bytes().size(), 200'000U);
  EXPECT_GE(user_bytes().size(), 180'000U);
  EXPECT_EQ(verified_entries(user).front().created, dropped + 1);
  EXPECT_EQ(opened().prune(0), 40 - dropped);
}

TEST_F(KernelDatabase, AWriteThatFailsHalfWayChangesNothing) {
  opened().put(std::vector{entry_from(1)});
  run_sql(user,
          "CREATE TRIGGER stop BEFORE INSERT ON kernels WHEN new.created = 3 "
          "BEGIN SELECT raise(FAIL, 'stop'); END");
  cache::Database database = opened();
  EXPECT_ANY_THROW(database.put(std::vector{entry_from(2), entry_from(3)}));
  EXPECT_EQ(verified_entries(user).size(), 1U);
}

TEST_F(KernelDatabase, OnlyTheFileThatWasFoundDamagedIsSetAside) {
  cache::FileStatus replaced = cache::status_of(user).value();
  ++replaced.inode;
  cache::set_aside(user, replaced);
  EXPECT_TRUE(cache::status_of(user));
}

}  // namespace
}  // namespace dynreduce::test
