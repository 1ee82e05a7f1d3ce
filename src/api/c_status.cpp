#include "api/c_status.hpp"

#include <array>
#include <new>
#include <string_view>

#include "dynreduce/error.hpp"

namespace dynreduce::c {
namespace {

/// Plain bytes serve even when memory has run out, and in exit handlers, after a thread's objects
/// are gone. Only a compiler's log is ever cut short.
thread_local std::array<char, 8192> last_error{};

dynreduce_status recorded(dynreduce_status status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

dynreduce_status status_for(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::invalid_argument:
      return DYNREDUCE_INVALID_ARGUMENT;
    case Error::Kind::unavailable:
      return DYNREDUCE_UNAVAILABLE;
    case Error::Kind::out_of_memory:
      return DYNREDUCE_OUT_OF_MEMORY;
    case Error::Kind::compile_failed:
      return DYNREDUCE_COMPILE_FAILED;
    case Error::Kind::device_failed:
      return DYNREDUCE_DEVICE_FAILED;
  }
  return DYNREDUCE_INTERNAL_ERROR;
}

}  // namespace

dynreduce_status record_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return recorded(status_for(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return recorded(DYNREDUCE_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return recorded(DYNREDUCE_INTERNAL_ERROR, error.what());
  } catch (...) {
    return recorded(DYNREDUCE_INTERNAL_ERROR, "an exception of unknown type was thrown");
  }
}

}  // namespace dynreduce::c

const char* dynreduce_last_error() { return dynreduce::c::last_error.data(); }
