#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "python/native/array_reader.hpp"

namespace dynreduce::python {

/// The kind of a call: its arguments, with each tensor's layout in place of the tensor. It is
/// stricter than ==, for which 1.0 and True would pass for the axis 1, and -0.0 for 0.0.
class CallKey {
 public:
  static constexpr std::size_t max_tensors = 10;

  /// The part that outlives the call. It keeps no tensor alive.
  struct Kept {
    std::vector<std::int64_t> words;
    std::vector<nb::object> objects;
  };

  /// `operation_type` is dynreduce.Operation.
  CallKey(const ArrayReader& reader, nb::handle operation_type)
      : reader_(reader), operation_type_(operation_type) {}

  /// A tensor, a number or another hashable object, or a tuple or list of such arguments.
  void add(nb::handle argument) { valid_ = valid_ && add_argument(argument.ptr()); }

  /// False after an argument that cannot be part of a key.
  [[nodiscard]] bool valid() const { return valid_; }
  [[nodiscard]] std::uint64_t hash() const { return hash_; }
  [[nodiscard]] Kept kept() const;
  [[nodiscard]] bool equals(const Kept& kept) const;

  /// In the order in which they were added.
  [[nodiscard]] std::span<const nb::handle> tensors() const { return {tensors_.data(), count_}; }
  [[nodiscard]] const TensorFacts& facts(std::size_t tensor) const { return facts_[tensor]; }

  /// A layout says nothing of the memory behind it, which may have gone since the last call.
  [[nodiscard]] bool all_usable() const;

 private:
  /// Each argument's words start with one of these, so that no two calls have the same words.
  enum class Tag : std::uint8_t { none, no, yes, integer, real, tuple, list, tensor, object };

  bool add_argument(PyObject* argument);
  bool add_tensor(PyObject* tensor);
  bool add_object(PyObject* object);
  bool add_tag(Tag tag) { return add_word(static_cast<std::int64_t>(tag)); }
  bool add_word(std::int64_t word);

  const ArrayReader& reader_;
  nb::handle operation_type_;
  bool valid_ = true;
  std::uint64_t hash_ = 1;
  std::size_t count_ = 0;
  std::array<nb::handle, max_tensors> tensors_;
  std::array<TensorFacts, max_tensors> facts_;
  std::size_t word_count_ = 0;
  std::array<std::int64_t, 640> words_;
  std::size_t object_count_ = 0;
  /// The call's arguments keep them alive.
  std::array<PyObject*, 64> objects_;
};

}  // namespace dynreduce::python
