#include "python/native/list_view.hpp"

#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "tooling/vocabulary.hpp"

namespace dynreduce::python {
namespace {

using Words = std::span<const std::int64_t>;

/// An array's first word. One that is packed has no others, and `count` is its number of elements.
/// For any other, so many lengths follow, and then as many strides.
struct Head {
  std::uint64_t type : 7;
  std::uint64_t is_packed : 1;
  std::uint64_t count : 56;
};

Type element_type_of(const View& view) {
  return type_named(nb::cast<std::string_view>(view.layout.attr("type")));
}

class ListBuilder {
 public:
  explicit ListBuilder(std::size_t count) {
    items_.reserve(count);
    buffers_.reserve(count);
  }

  void add(Type type, Words lengths, Words strides, const void* data) {
    if (items_.empty() || type == Type::f64) common_ = type;
    if (type != common_ && common_ != Type::f64) common_ = Type::f32;
    std::int64_t length = 1;
    bool is_packed = true;
    for (std::size_t axis = lengths.size(); axis-- > 0;) {
      is_packed &= strides.empty() || lengths[axis] == 1 || strides[axis] == length;
      length *= lengths[axis];
    }
    const Head head{.type = static_cast<std::uint64_t>(type),
                    .is_packed = is_packed,
                    .count = is_packed ? static_cast<std::size_t>(length) : lengths.size()};
    items_.push_back(std::bit_cast<std::int64_t>(head));
    if (!is_packed) {
      items_.insert(items_.end(), lengths.begin(), lengths.end());
      items_.insert(items_.end(), strides.begin(), strides.end());
    }
    buffers_.emplace_back(data);
    // Broadcast arrays can be of any length. The engine refuses a list that is too long.
    total_ += std::min(length, std::numeric_limits<std::int64_t>::max() - total_);
  }

  View view(nb::object owner, nb::dlpack::device device) && {
    View view(std::move(owner), {.device = device, .ndim = 1, .dtype = {}, .shape = &total_},
              common_, nb::bytes(items_.data(), items_.size() * sizeof(std::int64_t)));
    view.list = std::move(buffers_);
    return view;
  }

 private:
  std::vector<std::int64_t> items_;
  std::vector<ConstBuffer> buffers_;
  Type common_ = Type::f32;
  std::int64_t total_ = 0;
};

}  // namespace

std::vector<Tensor> tensors_in(const nb::bytes& items) {
  Words words(static_cast<const std::int64_t*>(items.data()), items.size() / sizeof(Head));
  const auto next = [&words](std::size_t count) {
    const Words first = std::exchange(words, words.subspan(count)).first(count);
    return std::vector(first.begin(), first.end());
  };
  std::vector<Tensor> tensors;
  while (!words.empty()) {
    const auto head = std::bit_cast<Head>(next(1)[0]);
    Tensor& tensor = tensors.emplace_back(Tensor{.type = static_cast<Type>(head.type)});
    if (head.is_packed) {
      tensor.lengths = {static_cast<std::int64_t>(head.count)};
    } else {
      tensor.lengths = next(head.count);
      tensor.strides = next(head.count);
    }
  }
  return tensors;
}

View view_of_list(const nb::sequence& views) {
  const nb::tuple owner(views);
  ListBuilder list(owner.size());
  nb::dlpack::device device{.device_type = dlpack::cpu};
  for (const nb::handle each : owner) {
    const auto& view = nb::cast<const View&>(each);
    list.add(element_type_of(view),
             nb::cast<std::vector<std::int64_t>>(view.layout.attr("lengths")),
             nb::cast<std::vector<std::int64_t>>(view.layout.attr("strides")), view.data);
    device = view.device;
  }
  return std::move(list).view(owner, device);
}

TensorLists::TensorLists(const Exchange& exchange, const Tensors& reader, nb::handle tensor_type,
                         nb::handle parameter_type)
    : exchange_(exchange),
      reader_(reader),
      tensor_type_(nb::borrow(tensor_type)),
      parameter_type_(nb::borrow(parameter_type)) {}

std::optional<View> TensorLists::view(nb::handle tensors, bool refuses_gradients) const {
  // A copy, since another thread may change a list while the GIL is released.
  const nb::tuple owner(tensors);
  ListBuilder list(owner.size());
  TensorFacts first{};
  TensorFacts facts{};
  // Questions to Python are dear, so the name of each type is asked once.
  struct Kind {
    std::int32_t code;
    Type type;
  };
  std::vector<Kind> kinds;
  for (const nb::handle tensor : owner) {
    if (!tensor.type().is(tensor_type_) && !tensor.type().is(parameter_type_)) return std::nullopt;
    if (!reader_.describe(tensor, facts) || !facts.usable) return std::nullopt;
    if (kinds.empty()) first = facts;
    if (facts.device_type != first.device_type || facts.device != first.device) return std::nullopt;
    if (reader_.is_negated(tensor)) return std::nullopt;
    auto kind = std::ranges::find(kinds, facts.type, &Kind::code);
    if (kind == kinds.end()) {
      try {
        kind = kinds.insert(kind, {facts.type, element_type_of(exchange_.view(tensor))});
      } catch (const std::exception&) {
        // The long way through Python meets the fault again, and explains it.
        return std::nullopt;
      }
    }
    if (refuses_gradients && reader_.requires_gradient(tensor)) return std::nullopt;
    const auto rank = static_cast<std::size_t>(facts.rank);
    list.add(kind->type, {facts.lengths, rank}, {facts.strides, rank}, facts.data);
  }
  if (kinds.empty()) return std::nullopt;
  return std::move(list).view(owner, exchange_.described(owner[0]).device);
}

}  // namespace dynreduce::python
