#include "backend/gpu/rtc.hpp"

#include "core/errors.hpp"

namespace dynreduce {
namespace {

std::string log_of_program(const Rtc& rtc, void* program) {
  std::size_t size = 0;
  if (rtc.get_log_size(program, &size) != 0) return {};
  std::vector<char> log(size + 1);
  return rtc.get_log(program, log.data()) == 0 ? log.data() : "";
}

}  // namespace

Binary Rtc::compile(const std::string& source, const std::vector<std::string>& options) const {
  void* program = nullptr;
  if (const VendorStatus status = create(&program, source.c_str(), "kernel", 0, nullptr, nullptr)) {
    fail(Error::Kind::compile_failed, "{} could not create a program (status {})", name, status);
  }
  const std::unique_ptr<void*, VendorStatus (*)(void**)> owner(&program, destroy);
  const auto check = [&](VendorStatus status) {
    if (status == 0) return;
    fail(Error::Kind::compile_failed, "{} failed with status {}:\n{}", name, status,
         log_of_program(*this, program));
  };

  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());
  check(build(program, static_cast<int>(words.size()), words.data()));

  std::size_t size = 0;
  check(get_code_size(program, &size));
  if (size == 0) fail(Error::Kind::compile_failed, "{} produced no code", name);
  Binary binary(size);
  check(get_code(program, reinterpret_cast<char*>(binary.data())));
  return binary;
}

}  // namespace dynreduce
