#include "host/cache_tool/build.hpp"

#include <algorithm>
#include <mutex>

#include "tooling/kernels.hpp"
#include "tooling/process.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::cache {
namespace {

DeviceInfo present_device(Backend backend) {
  try {
    return open_device(backend, 0)->info();
  } catch (const Error& error) {
    refuse("name a target with --arch, since there is no {} device to take it from: {}",
           name_of(backend), error.what());
  }
}

std::vector<DeviceInfo> devices_to_serve(Backend backend, const std::vector<std::string>& targets) {
  if (targets.empty()) return {present_device(backend)};
  std::vector<DeviceInfo> devices;
  for (const std::string& target : targets) {
    const DeviceInfo device = describe_target(target);
    if (device.backend != backend) {
      refuse("{} is a target of the {} back end, not of {}", target, name_of(device.backend),
             name_of(backend));
    }
    if (std::ranges::count(devices, device.target, &DeviceInfo::target) == 0)
      devices.push_back(device);
  }
  return devices;
}

class DatabaseBuilder {
 public:
  DatabaseBuilder(Backend backend, const NamedFile& output, std::size_t total)
      : backend_(backend), output_(output), total_(total) {}

  void add(const Signature& signature) {
    const std::unique_ptr<Compiler> compiler = make_compiler(backend_, signature.target);
    const KernelSource source(signature);
    Key key = source.key(signature.target, compiler->options());
    key.compiler = compiler->version();
    std::vector<Entry> fresh;
    if (!is_stored(key)) fresh.push_back(Entry::of(key, compiler->compile(source.text())));

    const std::lock_guard lock(mutex_);
    if (!fresh.empty()) output_.create_and_open([&](Database& database) { database.put(fresh); });
    compiled_ += fresh.size();
    fmt::print(stderr, "[{}/{}] {} {}\n", ++done_, total_, fresh.empty() ? "kept" : "compiled",
               key.signature);
  }

  [[nodiscard]] std::size_t compiled() const { return compiled_; }

 private:
  bool is_stored(const Key& key) {
    const std::lock_guard lock(mutex_);
    if (!output_.exists()) return false;
    std::vector<Entry> found;
    output_.open([&](Database& database) { found = database.find(key); });
    return std::ranges::any_of(found, &Entry::is_intact);
  }

  Backend backend_;
  const NamedFile& output_;
  std::size_t total_;
  std::mutex mutex_;
  std::size_t done_ = 0;
  std::size_t compiled_ = 0;
};

}  // namespace

std::vector<Signature> selected_kernels(Backend backend, const std::vector<std::string>& targets,
                                        const Coverage& coverage, Share share) {
  if (share.number < 1 || share.number > share.count)
    refuse("there is no share {} of {}; shares count from 1", share.number, share.count);
  std::vector<Signature> signatures;
  int place = 0;
  for (const DeviceInfo& device : devices_to_serve(backend, targets)) {
    for (Signature& signature : kernels_in(coverage, device)) {
      if (place++ % share.count == share.number - 1) signatures.push_back(std::move(signature));
    }
  }
  return signatures;
}

void build_entries(Backend backend, const std::vector<Signature>& signatures,
                   const NamedFile& output) {
  DatabaseBuilder builder(backend, output, signatures.size());
  side_by_side(signatures.size(), [&](std::size_t i) { builder.add(signatures[i]); });
  fmt::print("compiled {} of {} kernels; {} has {} bytes\n", builder.compiled(), signatures.size(),
             output.path(), output.bytes());
}

}  // namespace dynreduce::cache
