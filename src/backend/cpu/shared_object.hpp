#pragma once

#include <string>

#include "backend/backend.hpp"

namespace dynreduce {

/// A shared object that is loaded from memory, so that no other user can change it on the way.
class SharedObject {
 public:
  /// Throws Kind::device_failed if the loader rejects it.
  explicit SharedObject(const Binary& binary);
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;
  ~SharedObject();

  /// Null if it exports no such name.
  [[nodiscard]] void* find(const std::string& name) const;

  /// Throws Kind::device_failed if it exports no such name.
  [[nodiscard]] void* symbol(const std::string& name) const;

 private:
  void* handle_;
};

}  // namespace dynreduce
