#include "backend/gpu/elf.hpp"

#include <elf.h>

namespace dynreduce {

std::span<const std::byte> elf_section(std::span<const std::byte> file, std::string_view name) {
  const auto header = read_at<Elf64_Ehdr>(file, 0);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  const auto section = [&](std::size_t index) {
    return read_at<Elf64_Shdr>(file, header->e_shoff + index * sizeof(Elf64_Shdr))
        .value_or(Elf64_Shdr{});
  };
  const auto contents = [&](const Elf64_Shdr& entry) {
    const bool fits =
        entry.sh_offset <= file.size() && entry.sh_size <= file.size() - entry.sh_offset;
    return fits ? file.subspan(entry.sh_offset, entry.sh_size) : std::span<const std::byte>();
  };

  const auto table = contents(section(header->e_shstrndx));
  const std::string_view names(reinterpret_cast<const char*>(table.data()), table.size());
  for (std::size_t index = 0; index < header->e_shnum; ++index) {
    const Elf64_Shdr entry = section(index);
    if (entry.sh_name >= names.size()) continue;
    const std::string_view rest = names.substr(entry.sh_name);
    if (rest.substr(0, rest.find('\0')) == name) return contents(entry);
  }
  return {};
}

}  // namespace dynreduce
