#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "backend/backend.hpp"

namespace dynreduce::test {

/// Instructions as comgr prints them, without the indent, by their byte offsets in the code.
using AmdListing = std::map<std::uint64_t, std::string>;

AmdListing disassemble_amd(const Binary& binary, const std::string& target);

}  // namespace dynreduce::test
