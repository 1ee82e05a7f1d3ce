// Preloaded into a program, this counts SQLite's writes to kernels.db and its journal. At the
// write that FULL_AT_WRITE names the disk fills up, and at KILL_AT_WRITE the process is killed.
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool is_database_file(int descriptor) {
  std::array<char, 64> link{};
  std::array<char, PATH_MAX> path{};
  std::snprintf(link.data(), link.size(), "/proc/self/fd/%d", descriptor);
  return readlink(link.data(), path.data(), path.size() - 1) > 0 &&
         std::strstr(path.data(), "/kernels.db") != nullptr;
}

bool has_reached(long writes, const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && writes >= std::atol(value);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite64(int descriptor, const void* bytes, size_t count, off64_t offset) {
  static long writes = 0;
  if (is_database_file(descriptor)) {
    ++writes;
    if (has_reached(writes, "KILL_AT_WRITE")) std::raise(SIGKILL);
    if (has_reached(writes, "FULL_AT_WRITE")) {
      errno = ENOSPC;
      return -1;
    }
  }
  return syscall(SYS_pwrite64, descriptor, bytes, count, offset);
}
