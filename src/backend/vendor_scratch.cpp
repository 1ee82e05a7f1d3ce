#include "backend/vendor_scratch.hpp"

#include <cstdlib>
#include <string>

namespace dynreduce {
namespace {

/// Empty unless the program has allowed TMPDIR to change.
std::string programs_temporary_folder;

}  // namespace

// NOLINTBEGIN(concurrency-mt-unsafe)
void VendorScratch::allow() {
  const char* const chosen = std::getenv("TMPDIR");
  programs_temporary_folder = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  // Adding a variable later could move the environment under another thread. Changing one cannot.
  setenv("TMPDIR", programs_temporary_folder.c_str(), 1);
}

VendorScratch::VendorScratch() {
  if (!programs_temporary_folder.empty()) setenv("TMPDIR", folder_.emplace().path().c_str(), 1);
}

VendorScratch::~VendorScratch() {
  if (folder_) setenv("TMPDIR", programs_temporary_folder.c_str(), 1);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace dynreduce
