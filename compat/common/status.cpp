#include "compat/common/status.hpp"

#include <cstdio>
#include <new>

#include "dynreduce/error.hpp"

namespace dynreduce::compat {
namespace {

Fault fault_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::invalid_argument:
      return &Statuses::bad_argument;
    case Error::Kind::unavailable:
      return &Statuses::unavailable;
    case Error::Kind::out_of_memory:
      return &Statuses::out_of_memory;
    case Error::Kind::device_failed:
      return &Statuses::device_failed;
    case Error::Kind::compile_failed:
      break;
  }
  return &Statuses::internal;
}

}  // namespace

Fault report_exception(const char* call) noexcept {
  const auto report = [&](const char* message, Fault fault) {
    std::fprintf(stderr, "dynreduce: %s: %s\n", call, message);
    return fault;
  };
  try {
    throw;
  } catch (const Refusal& refusal) {
    return report(refusal.what(), refusal.fault());
  } catch (const Error& error) {
    return report(error.what(), fault_of(error.kind()));
  } catch (const std::bad_alloc&) {
    return report("an allocation on the host failed", &Statuses::out_of_memory);
  } catch (const std::exception& error) {
    return report(error.what(), &Statuses::internal);
  } catch (...) {
    return report("an unknown exception was thrown", &Statuses::internal);
  }
}

}  // namespace dynreduce::compat
