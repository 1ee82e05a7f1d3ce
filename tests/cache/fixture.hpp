// A kernel store whose compiler and device only pass text along, in a folder of its own.
#pragma once

#include <gtest/gtest.h>
#include <sys/types.h>

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend/cpu/private_folder.hpp"
#include "cache/database.hpp"
#include "jit/kernel_store.hpp"

namespace dynreduce::test {

/// Its binary is its version, a newline and padding.
struct FakeCompiler final : Compiler {
  [[nodiscard]] std::string version() const override;
  [[nodiscard]] std::vector<std::string> options() const override { return flags; }
  [[nodiscard]] Binary compile(const std::string& source) const override;

  /// Empty if none is installed.
  std::string release;
  std::vector<std::string> flags{"-O2"};
  std::size_t binary_bytes = 10'000;
  std::function<void()> while_compiling = [] {};
  mutable std::atomic<int> version_calls = 0;
  mutable std::atomic<int> compiles = 0;
};

struct FakeDevice final : Device {
  [[nodiscard]] const DeviceInfo& info() const override { return description; }
  [[nodiscard]] std::vector<std::string> fallback_targets() const override { return fallbacks; }
  [[nodiscard]] std::unique_ptr<Kernel> load(const Binary& binary) override;
  [[nodiscard]] void* allocate_on(Stream /*stream*/, std::size_t /*bytes*/) override { return {}; }
  void free_on(Stream /*stream*/, void* /*memory*/) noexcept override {}
  [[nodiscard]] DeviceServices& services() override { throw std::logic_error("it runs nothing"); }

  DeviceInfo description;
  std::vector<std::string> fallbacks;
  /// The compiler whose binaries will not load.
  std::string rejected;
};

/// Each number gives another kernel.
Signature numbered_signature(int number, const std::string& target = "x86-64-v4");

/// What an engine holds. It uses the databases that are named when it is made.
struct FakeEngine {
  explicit FakeEngine(const std::string& compiler_release = "cc 1") {
    compiler.release = compiler_release;
  }

  /// The version of the compiler that made the kernel.
  std::string maker_of(const Signature& signature);
  std::string maker_of(int number) { return maker_of(numbered_signature(number)); }

  FakeDevice device;
  FakeCompiler compiler;
  KernelStore store{device, compiler};
};

/// `user` is the user's database, and there is no system database.
class CacheTest : public testing::Test {
 protected:
  CacheTest();
  ~CacheTest() override;

  /// Until the test ends. No value unsets it.
  void set_variable(const std::string& name, const std::optional<std::string>& value);

  /// What it was before the test set it.
  [[nodiscard]] std::optional<std::string> saved_variable(const std::string& name) const {
    return saved_variables_.at(name);
  }

  /// Makes the user's database the system's, and turns the user's off.
  void ship();

  void expect_one_warning(const std::string& part) const;

  [[nodiscard]] std::string user_bytes() const { return folder.read("kernels.db").value(); }
  void write_user_bytes(const std::string& bytes) const;

  const PrivateFolder folder;
  const std::string user = folder.path_of("kernels.db");
  std::vector<std::string> warnings;

 private:
  std::map<std::string, std::optional<std::string>> saved_variables_;
};

cache::Patience& no_patience();
void run_sql(const std::string& path, const char* sql);

/// The oldest first. Fails the test if the file or any entry is damaged.
std::vector<cache::Entry> verified_entries(const std::string& path);

std::string message_of(const std::function<void()>& failing);

/// The child succeeds if `body` returns true within a minute.
pid_t start_child(const std::function<bool()>& body);
bool child_succeeded(pid_t child);

}  // namespace dynreduce::test
