// ROCm's compiler makes folders of its own under $TMPDIR, and leaves them there if the process is
// killed. The only way to tell it another place is to change the variable.
#pragma once

#include <optional>

#include "backend/cpu/private_folder.hpp"

namespace dynreduce {

/// While it lives, TMPDIR is a PrivateFolder, if the program has allowed that. One may live at
/// once.
class VendorScratch {
 public:
  /// For our own programs, before they start a thread. A library must leave the environment alone.
  static void allow();

  VendorScratch();
  VendorScratch(const VendorScratch&) = delete;
  VendorScratch& operator=(const VendorScratch&) = delete;
  ~VendorScratch();

 private:
  std::optional<PrivateFolder> folder_;
};

}  // namespace dynreduce
