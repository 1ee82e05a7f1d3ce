#include "python/native/call_key.hpp"

#include <algorithm>
#include <bit>

namespace dynreduce::python {

CallKey::Kept CallKey::kept() const {
  Kept kept{.words = {words_.data(), words_.data() + word_count_}, .objects = {}};
  for (std::size_t i = 0; i < object_count_; ++i) kept.objects.push_back(nb::borrow(objects_[i]));
  return kept;
}

bool CallKey::equals(const Kept& kept) const {
  const auto same = [](nb::handle a, nb::handle b) {
    return a.is(b) || (a.type().is(b.type()) && a.equal(b));
  };
  return std::ranges::equal(kept.words, std::span(words_).first(word_count_)) &&
         std::ranges::equal(kept.objects, std::span(objects_).first(object_count_), same);
}

bool CallKey::all_usable() const {
  return std::ranges::all_of(std::span(facts_).first(count_), &TensorFacts::usable);
}

bool CallKey::add_argument(PyObject* argument) {
  if (argument == Py_None) return add_tag(Tag::none);
  if (PyBool_Check(argument)) return add_tag(argument == Py_True ? Tag::yes : Tag::no);
  if (PyLong_CheckExact(argument)) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(argument, &overflow);
    return overflow == 0 ? add_tag(Tag::integer) && add_word(value) : add_object(argument);
  }
  if (PyFloat_CheckExact(argument)) {
    return add_tag(Tag::real) && add_word(std::bit_cast<std::int64_t>(PyFloat_AsDouble(argument)));
  }
  if (PyUnicode_CheckExact(argument)) return add_object(argument);
  if (const bool is_tuple = PyTuple_Check(argument); is_tuple || PyList_CheckExact(argument)) {
    bool added = add_tag(is_tuple ? Tag::tuple : Tag::list) && add_word(Py_SIZE(argument));
    for (Py_ssize_t i = 0; added && i < Py_SIZE(argument); ++i)
      added = add_argument(is_tuple ? PyTuple_GetItem(argument, i) : PyList_GetItem(argument, i));
    return added;
  }
  if (reader_.is_tensor(argument)) return add_tensor(argument);
  // A dynreduce.Operation has no hash, so its code and its parameters' values stand for it.
  if (const nb::handle given = argument; given.type().is(operation_type_)) {
    return add_object(nb::getattr(given, "_code").ptr()) &&
           add_argument(nb::getattr(given, "_values").ptr());
  }
  return add_object(argument);
}

bool CallKey::add_tensor(PyObject* tensor) {
  if (count_ == max_tensors) return false;
  tensors_[count_] = tensor;
  TensorFacts& facts = facts_[count_++];
  bool added = reader_.describe(tensor, facts) && add_tag(Tag::tensor) &&
               add_word(std::int64_t{facts.device_type} << 32 | std::uint32_t(facts.device)) &&
               add_word(facts.rank << 32 | facts.type);
  for (std::int64_t axis = 0; added && axis < facts.rank; ++axis) {
    added = add_word(facts.lengths[axis]) && add_word(facts.strides[axis]);
  }
  return added;
}

bool CallKey::add_object(PyObject* object) {
  if (object_count_ == objects_.size()) return false;
  const Py_hash_t hash = PyObject_Hash(object);
  if (hash == -1) {
    // The long way through Python meets the fault again, and explains it.
    PyErr_Clear();
    return false;
  }
  objects_[object_count_++] = object;
  return add_tag(Tag::object) && add_word(hash);
}

bool CallKey::add_word(std::int64_t word) {
  if (word_count_ == words_.size()) return false;
  words_[word_count_++] = word;
  hash_ = (std::rotl(hash_, 23) ^ word) * 0x9e3779b97f4a7c15;
  return true;
}

}  // namespace dynreduce::python
