// The target of fuzz-npy.sh, and of the seeded mutations in driver_parts_test.cpp.
#include "tests/driver/npy_fuzz_target.hpp"

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "dynreduce/error.hpp"
#include "dynreduce/problem.hpp"
#include "host/driver_online/npy_reader.hpp"

namespace dynreduce::driver {
namespace {

void require_of_reader(bool promise, const std::string& what) {
  if (!promise) throw std::logic_error("the .npy reader broke its promise: " + what);
}

NpyReader reader_of(std::string& bytes) {
  return {File(fmemopen(bytes.data(), bytes.size(), "rb")), "fuzzed"};
}

NpyHeader read_to_end(std::string& bytes) {
  NpyReader reader = reader_of(bytes);
  const NpyHeader& header = reader.header();
  std::vector<std::byte> piece;
  for (i64 left = header.elements; left > 0; left -= 64) {
    piece.resize(std::min<i64>(left, 64) * size_of(header.type));
    reader.read(piece);
  }
  return header;
}

}  // namespace

bool npy_is_accepted(std::string bytes) {
  NpyHeader header;
  try {
    header = read_to_end(bytes);
  } catch (const Error& error) {
    const std::string message = error.what();
    require_of_reader(error.kind() == Error::Kind::invalid_argument, message);
    require_of_reader(std::ranges::all_of(message, [](char c) { return c >= ' ' && c <= '~'; }),
                      "a printable message");
    return false;
  }
  require_of_reader(header.lengths.size() <= max_rank, "a rank within the limit");
  require_of_reader(header.bytes + header.elements * size_of(header.type) <= bytes.size(),
                    "data within the file");
  std::string rewritten = npy_header_for(header.type, header.lengths);
  const NpyHeader again = reader_of(rewritten).header();
  require_of_reader(again.type == header.type && again.lengths == header.lengths,
                    "the same header after writing it");
  return true;
}

}  // namespace dynreduce::driver

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  dynreduce::driver::npy_is_accepted({data, data + size});
  return 0;
}
