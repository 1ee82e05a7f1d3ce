#pragma once

#include <string>
#include <vector>

#include "backend/backend.hpp"

namespace dynreduce::test {

/// The instructions of a code object, as comgr prints them.
std::vector<std::string> disassemble_amd(const Binary& binary, const std::string& target);

}  // namespace dynreduce::test
