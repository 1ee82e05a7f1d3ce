#include "backend/cpu/cpu_backend.hpp"
#include "backend/cpu/cpu_targets.hpp"
#include "backend/cpu/host_compiler.hpp"

namespace dynreduce {
namespace {

class CpuCompiler final : public Compiler {
 public:
  explicit CpuCompiler(const std::string& target) : options_(cpu_target_flags(target)) {
    // Neither errno nor exception flags are ever read, and keeping them stops loops from being
    // vectorised. No value changes without them.
    options_.insert(options_.end(),
                    {"-std=c++20", "-w", "-O2", "-ftree-vectorize", "-ffp-contract=off",
                     "-fno-math-errno", "-fno-trapping-math", "-fno-strict-aliasing",
                     "-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables",
                     "-fvisibility=hidden", "-s", "-nostdlib", "-lm", "-lc", "-lgcc"});
    // GCC 12 takes some addresses that its own loop optimiser has made for null pointers, decides
    // that the function around them stores nothing, and drops the calls to it.
    options_.emplace_back("-fno-delete-null-pointer-checks");
  }

  [[nodiscard]] std::string version() const override { return HostCompiler().version(); }

  [[nodiscard]] std::vector<std::string> options() const override { return options_; }

  [[nodiscard]] Binary compile(const std::string& source) const override {
    return HostCompiler().shared_object(source, options_);
  }

 private:
  std::vector<std::string> options_;
};

}  // namespace

std::unique_ptr<Compiler> make_cpu_compiler(const std::string& target) {
  return std::make_unique<CpuCompiler>(target);
}

}  // namespace dynreduce
