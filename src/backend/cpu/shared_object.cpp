#include "backend/cpu/shared_object.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "backend/cpu/private_folder.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

constexpr int private_load_flags = RTLD_NOW | RTLD_LOCAL;

/// The loader would crash on a truncated file. Linkers put the table of sections last.
bool is_whole_elf(const Binary& binary) {
  Elf64_Ehdr header{};
  if (binary.size() < sizeof header) return false;
  std::memcpy(&header, binary.data(), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_shoff <= binary.size() &&
         std::size_t{header.e_shnum} * header.e_shentsize <= binary.size() - header.e_shoff;
}

/// dlopen takes a path that it has seen before for the same object, and descriptors are reused. So
/// the path spells the file's inode number, in steps that lead nowhere.
std::string unique_path_of(int descriptor) {
  // A debugger would take /proc/self for itself, and getpid() may count in another namespace.
  std::array<char, 32> process{};
  struct stat status{};
  if (readlink("/proc/self", process.data(), process.size() - 1) < 0 ||
      fstat(descriptor, &status) != 0) {
    return "";
  }
  std::string steps;
  for (ino_t bits = status.st_ino; bits != 0; bits /= 2) steps += bits % 2 == 0 ? "./" : ".//";
  return fmt::format("/proc/{}/fd/{}{}", process.data(), steps, descriptor);
}

void* load_through_memfd(const Binary& binary) {
  const int descriptor = memfd_create("dynreduce-kernel", MFD_CLOEXEC);
  if (descriptor < 0) return nullptr;
  const bool written = write(descriptor, binary.data(), binary.size()) == std::ssize(binary);
  const std::string path = written ? unique_path_of(descriptor) : "";
  void* const handle = path.empty() ? nullptr : dlopen(path.c_str(), private_load_flags);
  close(descriptor);
  return handle;
}

/// For systems that have no /proc, or that run no code from a memfd.
void* load_through_private_folder(const Binary& binary) {
  const PrivateFolder folder;
  folder.write("kernel.so", {reinterpret_cast<const char*>(binary.data()), binary.size()});
  void* const handle = dlopen(folder.path_of("kernel.so").c_str(), private_load_flags);
  if (handle == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the message is the thread's own.
    fail(Error::Kind::device_failed, "cannot load a CPU kernel: {}", dlerror());
  }
  return handle;
}

void* load_privately(const Binary& binary) {
  if (!is_whole_elf(binary)) {
    fail(Error::Kind::device_failed,
         "cannot load a CPU kernel: its {} bytes are not a whole shared object", binary.size());
  }
  void* const handle = load_through_memfd(binary);
  return handle != nullptr ? handle : load_through_private_folder(binary);
}

}  // namespace

SharedObject::SharedObject(const Binary& binary) : handle_(load_privately(binary)) {}

SharedObject::~SharedObject() { dlclose(handle_); }

void* SharedObject::find(const std::string& name) const { return dlsym(handle_, name.c_str()); }

void* SharedObject::symbol(const std::string& name) const {
  void* const address = find(name);
  if (address == nullptr) {
    fail(Error::Kind::device_failed, "cannot load a CPU kernel: it does not export {}", name);
  }
  return address;
}

}  // namespace dynreduce
