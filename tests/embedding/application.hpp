// An application's side of things: its own memory, streams and contexts, none of them ours.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

#include "dynreduce/dynreduce.hpp"

namespace dynreduce::test {

void* cuda_function(const char* name);
void check_cuda(int status, const char* name);

/// Calls CUDA's driver, and throws if it fails. The arguments must have the parameters' sizes.
template <class... Arguments>
void call_cuda(const char* name, Arguments... arguments) {
  check_cuda(reinterpret_cast<int (*)(Arguments...)>(cuda_function(name))(arguments...), name);
}

bool has_cuda_device();
void* current_cuda_context();

/// A context made by cuCtxCreate, which is current in its thread while it lives.
class OwnContext {
 public:
  OwnContext();
  OwnContext(const OwnContext&) = delete;
  OwnContext& operator=(const OwnContext&) = delete;
  ~OwnContext();

  [[nodiscard]] void* get() const { return context_; }

 private:
  void* context_ = nullptr;
};

/// A stream, and the memory that is used on it. With CUDA, both belong to the current context.
class Lane {
 public:
  explicit Lane(Backend backend);
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane();

  [[nodiscard]] Stream stream() const { return stream_; }

  Buffer allocate(std::size_t bytes);

  template <class T>
  Buffer upload(const std::vector<T>& values) {
    const Buffer buffer = allocate(values.size() * sizeof(T));
    copy(buffer.data, values.data(), buffer.bytes);
    return buffer;
  }

  /// Waits for this stream alone.
  template <class T>
  std::vector<T> download(Buffer buffer, std::size_t count) {
    std::vector<T> values(count);
    copy(values.data(), buffer.data, count * sizeof(T));
    return values;
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes);

  bool on_gpu_;
  Stream stream_ = nullptr;
  std::vector<void*> allocations_;
};

/// Runs on the CPU, and in a context of its own where there is a CUDA device.
class InApplication : public testing::TestWithParam<Backend> {
 protected:
  void SetUp() override;

  /// Each thread of the application calls it first.
  void enter_context() const;

  std::optional<OwnContext> context;
};

/// Small whole numbers, so that every sum is exact.
std::vector<float> whole_numbers(std::size_t count, int seed);

/// The sums along one axis of a packed matrix.
std::vector<float> sums_of(const std::vector<float>& matrix, std::int64_t rows,
                           std::int64_t columns, int axis);

inline Problem sum_problem(std::int64_t rows, std::int64_t columns, int axis) {
  return {.lengths = {rows, columns}, .axes = {axis}, .operations = {{Op::sum}}};
}

/// Which shapes take a workspace depends on the device and its tuning, so a test that needs one
/// asks. This doubles `rows` until it is enough, and throws if the sums would no longer be exact.
std::int64_t doubled_until(std::int64_t rows, const std::function<bool(std::int64_t)>& is_enough);

}  // namespace dynreduce::test
