#include "tests/cache/fixture.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "dynreduce/error.hpp"
#include "dynreduce/log.hpp"
#include "plan/planner.hpp"

namespace dynreduce::test {
namespace {

struct FakeKernel final : Kernel {
  void launch(const LaunchShape& /*shape*/, std::span<const std::byte> /*arguments*/,
              Stream /*stream*/) const override {}

  std::string maker;
};

void assign_variable(const std::string& name, const std::optional<std::string>& value) {
  ASSERT_EQ(value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str()), 0);
}

}  // namespace

std::string FakeCompiler::version() const {
  ++version_calls;
  if (release.empty()) throw Error(Error::Kind::unavailable, "fakecc was not found");
  return release;
}

Binary FakeCompiler::compile(const std::string& /*source*/) const {
  ++compiles;
  while_compiling();
  Binary binary(binary_bytes, std::byte{'\n'});
  std::memcpy(binary.data(), release.data(), release.size());
  return binary;
}

std::unique_ptr<Kernel> FakeDevice::load(const Binary& binary) {
  const std::string_view text(reinterpret_cast<const char*>(binary.data()), binary.size());
  auto kernel = std::make_unique<FakeKernel>();
  kernel->maker = text.substr(0, text.find('\n'));
  if (kernel->maker == rejected) throw Error(Error::Kind::device_failed, "invalid image");
  return kernel;
}

Signature numbered_signature(int number, const std::string& target) {
  const Computation sum = computation_of({.operations = {{Op::sum}}});
  Signature signature = all_signatures(sum, DeviceInfo()).front();
  signature.variant.loads = number;
  signature.target = target;
  return signature;
}

std::string FakeEngine::maker_of(const Signature& signature) {
  return static_cast<const FakeKernel&>(*store.kernel(signature)).maker;
}

CacheTest::CacheTest() {
  set_variable("DYNREDUCE_CACHE", user);
  set_variable("DYNREDUCE_SYSTEM_CACHE", std::nullopt);
  set_variable("DYNREDUCE_CACHE_LIMIT", std::nullopt);
  set_log_callback([this](std::string_view message) { warnings.emplace_back(message); });
}

CacheTest::~CacheTest() {
  set_log_callback({});
  for (const auto& [name, value] : saved_variables_) assign_variable(name, value);
}

void CacheTest::set_variable(const std::string& name, const std::optional<std::string>& value) {
  const char* const old = std::getenv(name.c_str());
  saved_variables_.emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
  assign_variable(name, value);
}

void CacheTest::ship() {
  set_variable("DYNREDUCE_SYSTEM_CACHE", user);
  set_variable("DYNREDUCE_CACHE", "off");
}

void CacheTest::expect_one_warning(const std::string& part) const {
  ASSERT_EQ(warnings.size(), 1U) << testing::PrintToString(warnings);
  EXPECT_NE(warnings[0].find(part), std::string::npos) << warnings[0];
}

void CacheTest::write_user_bytes(const std::string& bytes) const {
  folder.write("kernels.db", bytes);
  ASSERT_EQ(chmod(user.c_str(), 0600), 0);
}

cache::Patience& no_patience() {
  static cache::Patience patience({});
  return patience;
}

void run_sql(const std::string& path, const char* sql) {
  cache::Connection(path, cache::Access::write, no_patience()).execute(sql);
}

std::vector<cache::Entry> verified_entries(const std::string& path) {
  cache::Database database(path, cache::Access::write, no_patience());
  EXPECT_EQ(database.structural_faults(), std::vector<std::string>());
  std::vector<cache::Entry> entries;
  database.for_each([&](const cache::Entry& entry) {
    EXPECT_TRUE(entry.is_intact()) << entry.key.signature;
    entries.push_back(entry);
  });
  return entries;
}

std::string message_of(const std::function<void()>& failing) {
  try {
    failing();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

pid_t start_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("fork failed");
  if (child > 0) return child;
  alarm(60);
  try {
    _exit(body() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

bool child_succeeded(pid_t child) {
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace dynreduce::test
