#include "jit/kernel_source.hpp"

#include "jit/source.hpp"

namespace dynreduce {

KernelSource::KernelSource(const Signature& signature)
    : signature_(signature), text_(source_of(signature)) {
  text_hash_.add_field(text_);
}

cache::Key KernelSource::key(const std::string& target,
                             const std::vector<std::string>& options) const {
  Signature retargeted = signature_;
  retargeted.target = target;
  cache::Sha256 hash = text_hash_;
  for (const std::string& option : options) hash.add_field(option);
  return {.signature = text_of(retargeted),
          .target = target,
          .source_hash = hash.hex(),
          .compiler = {}};
}

}  // namespace dynreduce
