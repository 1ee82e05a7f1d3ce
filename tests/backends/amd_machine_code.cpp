#include "backends/amd_machine_code.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "backend/gpu/elf.hpp"
#include "core/errors.hpp"

namespace dynreduce::test {
namespace {

using Position = AmdListing::const_iterator;

/// 0 for an instruction that is no load from global memory. A flat load does not count, since it
/// cannot be awaited apart from those that follow it.
int bytes_loaded_by(std::string_view instruction) {
  if (!instruction.starts_with("global_load_")) return 0;
  const std::string_view name = instruction.substr(0, instruction.find(' '));
  // Each size has one spelling up to gfx10, and another from gfx11 on.
  constexpr std::array<std::pair<std::string_view, int>, 12> sizes{{{"dwordx4", 16},
                                                                    {"b128", 16},
                                                                    {"dwordx3", 12},
                                                                    {"b96", 12},
                                                                    {"dwordx2", 8},
                                                                    {"b64", 8},
                                                                    {"dword", 4},
                                                                    {"b32", 4},
                                                                    {"short", 2},
                                                                    {"b16", 2},
                                                                    {"u16", 2},
                                                                    {"i16", 2}}};
  for (const auto& [spelling, bytes] : sizes) {
    if (name.find(spelling) != std::string_view::npos) return bytes;
  }
  return 1;
}

int operand_of(const std::string& instruction) {
  return std::stoi(instruction.substr(instruction.find(' ')), nullptr, 0);
}

/// For a wait: how many of the latest loads it lets stay in flight.
std::optional<int> loads_left_by(const std::string& instruction) {
  constexpr std::string_view counter = "vmcnt(";
  if (const std::size_t at = instruction.find(counter); at != std::string::npos) {
    return std::stoi(instruction.substr(at + counter.size()));
  }
  if (instruction.starts_with("s_wait_loadcnt_dscnt ")) return operand_of(instruction) >> 8;
  if (instruction.starts_with("s_wait_loadcnt ")) return operand_of(instruction);
  return std::nullopt;
}

/// A branch counts words from the instruction that follows it.
Position target_of_branch(const AmdListing& listing, Position branch) {
  return listing.find(branch->first + 4 +
                      4 * static_cast<std::int16_t>(operand_of(branch->second)));
}

/// Where in the file the kernel's descriptor is, which tells the hardware how to start it.
std::size_t descriptor_offset(const Binary& binary) {
  const std::string name = std::string(kernel_entry) + ".kd";
  const auto symbols = elf_section(binary, ".dynsym");
  const auto* const names = reinterpret_cast<const char*>(elf_section(binary, ".dynstr").data());
  for (std::size_t at = 0; const auto symbol = read_at<Elf64_Sym>(symbols, at);
       at += sizeof(Elf64_Sym)) {
    if (names + symbol->st_name != name) continue;
    const std::size_t headers = read_at<Elf64_Ehdr>(binary, 0).value().e_shoff;
    const auto section =
        read_at<Elf64_Shdr>(binary, headers + symbol->st_shndx * sizeof(Elf64_Shdr)).value();
    return section.sh_offset + symbol->st_value - section.sh_addr;
  }
  fail(Error::Kind::compile_failed, "the binary has no symbol {}", name);
}

/// One way through the code, as far as it has been followed.
struct Path {
  Position next;
  /// The loads so far, by their offsets, and the bytes of those that count.
  std::set<std::uint64_t> loads{};
  int bytes = 0;
};

int most_bytes_from(const AmdListing& listing, Position first_load, int load_bytes, int enough) {
  int most = 0;
  std::set<std::pair<std::uint64_t, int>> visited;
  std::vector<Path> open{{first_load}};
  while (!open.empty() && most < enough) {
    Path path = std::move(open.back());
    open.pop_back();
    while (path.next != listing.end() && visited.emplace(path.next->first, path.bytes).second) {
      const Position here = path.next++;
      const auto& [offset, instruction] = *here;
      const std::optional<int> left = loads_left_by(instruction);
      if ((left && *left < std::ssize(path.loads)) || instruction.starts_with("s_endpgm")) break;
      if (const int bytes = bytes_loaded_by(instruction)) {
        if (!path.loads.insert(offset).second) break;
        if (load_bytes == 0 || bytes == load_bytes) path.bytes += bytes;
      } else if (instruction.starts_with("s_branch")) {
        path.next = target_of_branch(listing, here);
      } else if (instruction.starts_with("s_cbranch")) {
        open.push_back({target_of_branch(listing, here), path.loads, path.bytes});
      }
    }
    most = std::max(most, path.bytes);
  }
  return most;
}

}  // namespace

bool reads_host_memory(const Binary& binary) {
  constexpr std::size_t properties_offset = 56;
  constexpr std::uint16_t dispatch_pointer = 1 << 1;
  constexpr std::uint16_t queue_pointer = 1 << 2;
  return (read_at<std::uint16_t>(binary, descriptor_offset(binary) + properties_offset).value() &
          (dispatch_pointer | queue_pointer)) != 0;
}

int most_bytes_in_flight(const AmdListing& listing, int load_bytes, int enough) {
  int most = 0;
  for (auto first = listing.begin(); first != listing.end() && most < enough; ++first) {
    const int bytes = bytes_loaded_by(first->second);
    if (bytes == 0 || (load_bytes != 0 && bytes != load_bytes)) continue;
    most = std::max(most, most_bytes_from(listing, first, load_bytes, enough));
  }
  return most;
}

}  // namespace dynreduce::test
