#pragma once

#include <functional>
#include <string>
#include <vector>

namespace dynreduce::driver {

/// Files and empty folders that are removed unless they are kept, also if a signal ends the
/// program. It installs signal handlers, so it is for programs only, and for their main thread.
class ProvisionalPaths {
 public:
  ProvisionalPaths();
  ProvisionalPaths(const ProvisionalPaths&) = delete;
  ProvisionalPaths& operator=(const ProvisionalPaths&) = delete;
  /// Removes the latest first.
  ~ProvisionalPaths();

  /// `create` returns whether it has made the path. No signal comes between that and noting it.
  void add(const std::string& path, const std::function<bool()>& create);

  /// Keeps them all, unless `finish` throws. A signal waits until it has returned.
  void keep_after(const std::function<void()>& finish);

 private:
  static void end_by_signal(int signal);
  void remove_paths() const;

  std::vector<std::string> paths_;
};

}  // namespace dynreduce::driver
