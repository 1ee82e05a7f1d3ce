#pragma once

#include <string>

#include "core/signature.hpp"

namespace dynreduce {

/// The kernel's whole text: the templates that it uses, and a few lines that name its arguments.
/// It includes no file, and does not depend on the target.
std::string source_of(const Signature& whole);

}  // namespace dynreduce
