#include "host/driver_online/npy_reader.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "tooling/vocabulary.hpp"

namespace dynreduce::driver {
namespace {

File open_for_reading(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (!file) refuse("cannot open '{}': {}", path, errno_text());
  return file;
}

std::uint16_t byte_swapped(std::uint16_t word) { return __builtin_bswap16(word); }
std::uint32_t byte_swapped(std::uint32_t word) { return __builtin_bswap32(word); }
std::uint64_t byte_swapped(std::uint64_t word) { return __builtin_bswap64(word); }

template <class Word>
void swap_each(std::span<std::byte> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += sizeof(Word)) {
    Word word = 0;
    std::memcpy(&word, &bytes[at], sizeof word);
    word = byte_swapped(word);
    std::memcpy(&bytes[at], &word, sizeof word);
  }
}

template <class Work>
void naming_file(const std::string& name, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    refuse("{}: {}", name, error.what());
  }
}

}  // namespace

NpyReader::NpyReader(const std::string& path, NamedType named)
    : NpyReader(open_for_reading(path), path, named) {}

NpyReader::NpyReader(File file, std::string name, NamedType named)
    : file_(std::move(file)), name_(std::move(name)) {
  naming_file(name_, [&] {
    header_ = read_npy_header([&](std::span<std::byte> bytes) { return read_bytes(bytes); }, named);
    struct stat status{};
    if (fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode)) {
      check_data_size(static_cast<std::size_t>(status.st_size) - header_.bytes);
    }
  });
}

void NpyReader::read(std::span<std::byte> elements) {
  naming_file(name_, [&] {
    const std::size_t got = read_bytes(elements);
    data_bytes_read_ += got;
    if (got < elements.size()) check_data_size(data_bytes_read_);
  });
  if (header_.type == Type::boolean) {
    for (std::byte& element : elements) element = std::min(element, std::byte{1});
  }
  if (!header_.swapped) return;
  const std::size_t size = size_of(header_.type);
  if (size == 2) swap_each<std::uint16_t>(elements);
  if (size == 4) swap_each<std::uint32_t>(elements);
  if (size == 8) swap_each<std::uint64_t>(elements);
}

std::size_t NpyReader::read_bytes(std::span<std::byte> bytes) {
  if (bytes.empty()) return 0;
  const std::size_t got = std::fread(bytes.data(), 1, bytes.size(), file_.get());
  if (std::ferror(file_.get()) != 0) {
    refuse("cannot read it: {}", errno_text());
  }
  return got;
}

void NpyReader::check_data_size(std::size_t present) const {
  const std::size_t needed = static_cast<std::size_t>(header_.elements) * size_of(header_.type);
  if (present < needed) {
    refuse("the data is truncated: the header promises {} bytes and the file has {}", needed,
           present);
  }
}

}  // namespace dynreduce::driver
