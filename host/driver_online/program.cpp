#include "host/driver_online/program.hpp"

#include <csignal>
#include <cstdio>
#include <new>
#include <stdexcept>
#include <string>

#include "dynreduce/error.hpp"
#include "host/driver_online/file.hpp"
#include "tooling/process.hpp"

namespace dynreduce::driver {

int exit_status_of(std::string_view program, const std::function<void()>& body) {
  // As errors rather than signals, these leave no temporary file behind.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  VendorScratch::allow();
  const auto failure = [&](int status, const char* message) {
    static_cast<void>(std::fflush(stdout));
    static_cast<void>(std::fputs((std::string(program) + ": " + message + "\n").c_str(), stderr));
    return status;
  };
  try {
    body();
    flush_standard_output();
    return 0;
  } catch (const Error& error) {
    const bool bad_input =
        error.kind() == Error::Kind::invalid_argument || error.kind() == Error::Kind::out_of_memory;
    return failure(bad_input ? 2 : 1, error.what());
  } catch (const std::bad_alloc&) {
    return failure(2, "the problem does not fit in memory: an allocation on the host failed");
  } catch (const std::exception& error) {
    return failure(1, error.what());
  }
}

void flush_standard_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::runtime_error("writing to standard output failed: " + errno_text());
  }
}

}  // namespace dynreduce::driver
