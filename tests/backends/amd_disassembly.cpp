#include "backends/amd_disassembly.hpp"

#include <algorithm>

#include "backend/gpu/elf.hpp"
#include "backend/hip/comgr.hpp"
#include "backend/hip/rocm.hpp"
#include "core/errors.hpp"

namespace dynreduce::test {
namespace {

struct Listing {
  std::span<const std::byte> code;
  std::uint64_t address = 0;
  AmdListing instructions{};
};

std::uint64_t read_code(std::uint64_t from, char* to, std::uint64_t size, void* listing) {
  const auto rest = static_cast<Listing*>(listing)->code.subspan(from);
  size = std::min<std::uint64_t>(size, rest.size());
  std::memcpy(to, rest.data(), size);
  return size;
}

void note_instruction(const char* text, void* listing) {
  auto& [code, address, instructions] = *static_cast<Listing*>(listing);
  instructions[address] = text + std::strspn(text, " \t");
}

void ignore_address(std::uint64_t /*address*/, void* /*listing*/) {}

}  // namespace

AmdListing disassemble_amd(const Binary& binary, const std::string& target) {
  VendorStatus (*create)(const char*, decltype(&read_code), decltype(&note_instruction),
                         decltype(&ignore_address), hip::ComgrHandle*) = nullptr;
  VendorStatus (*step)(hip::ComgrHandle, std::uint64_t, void*, std::uint64_t*) = nullptr;
  VendorStatus (*destroy)(hip::ComgrHandle) = nullptr;
  hip::comgr_library().bind(create, "amd_comgr_create_disassembly_info");
  hip::comgr_library().bind(step, "amd_comgr_disassemble_instruction");
  hip::comgr_library().bind(destroy, "amd_comgr_destroy_disassembly_info");

  hip::ComgrHandle disassembler;
  if (create(("amdgcn-amd-amdhsa--" + target).c_str(), read_code, note_instruction, ignore_address,
             &disassembler) != 0) {
    fail(Error::Kind::unavailable, "comgr has no disassembler for {}", target);
  }
  Listing listing{elf_section(binary, ".text")};
  for (std::uint64_t size = 0; listing.address < listing.code.size(); listing.address += size) {
    if (step(disassembler, listing.address, &listing, &size) != 0) size = 4;
  }
  destroy(disassembler);
  return listing.instructions;
}

}  // namespace dynreduce::test
