// Memory that a call reads or writes, with as much of its type and size as the compiler knows.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>
#include <span>
#include <type_traits>
#include <utility>

#include "dynreduce/types.hpp"

namespace dynreduce {

template <class Pointer>
struct BasicBuffer;
struct Output;

namespace detail {

/// What an array of any number of dimensions is made of.
template <class T>
struct Innermost : std::type_identity<T> {};
template <class T>
using InnermostOf = typename Innermost<std::remove_cv_t<std::remove_all_extents_t<T>>>::type;
template <class T, std::size_t Length>
struct Innermost<std::array<T, Length>> : std::type_identity<InnermostOf<T>> {};

template <class T, class... Listed>
concept OneOf = (std::same_as<T, Listed> || ...);

/// Integers go by their size, so long and long long may be one type. char and unsigned char are
/// left out, since C++ lets them stand for the bytes of anything.
template <class T>
constexpr std::optional<Type> type_of() {
  if constexpr (std::same_as<T, float>) {
    return Type::f32;
  } else if constexpr (std::same_as<T, double>) {
    return Type::f64;
  } else if constexpr (std::same_as<T, bool>) {
    return Type::boolean;
  } else if constexpr (std::same_as<T, signed char>) {
    return Type::i8;
  } else if constexpr (OneOf<T, short, int, long, long long>) {
    return sizeof(T) == 2 ? Type::i16 : sizeof(T) == 4 ? Type::i32 : Type::i64;
  } else if constexpr (OneOf<T, unsigned short, unsigned, unsigned long, unsigned long long>) {
    return sizeof(T) == 2 ? Type::u16 : sizeof(T) == 4 ? Type::u32 : Type::u64;
  } else {
    return std::nullopt;
  }
}

template <class Container>
using SpanOf = decltype(std::span(std::declval<Container&>()));

/// A container of these, such as a vector of vectors, holds addresses and not a tensor.
template <class T>
concept RefersElsewhere = std::is_pointer_v<T> || requires(T& nested) { nested.begin(); } ||
                          OneOf<T, BasicBuffer<void*>, BasicBuffer<const void*>, Output>;

/// As with std::span, a temporary that owns its elements may be read but not written.
template <class Container, class Pointer>
concept ContainerFor =
    std::convertible_to<typename SpanOf<Container>::pointer, Pointer> &&
    !RefersElsewhere<InnermostOf<typename SpanOf<Container>::element_type>> &&
    (std::same_as<Pointer, const void*> || std::constructible_from<SpanOf<Container>, Container>);

}  // namespace detail

/// Memory on the engine's device. For a tensor, `data` is the element whose indices are all zero.
/// A call refuses a tensor's buffer whose type differs from the problem's, or whose `bytes` are
/// fewer than the distance from the tensor's lowest byte to its highest.
///
///     Buffer whole = vector;             // the type and the size; also an array or a span
///     Buffer sized = {pointer, bytes};   // likewise
///     Buffer typed = pointer;            // the type alone
///     Buffer plain = (void*)pointer;     // neither
template <class Pointer>
struct BasicBuffer {
  static constexpr std::size_t unchecked = std::numeric_limits<std::size_t>::max();

  BasicBuffer() = default;
  BasicBuffer(Pointer start, std::size_t size = unchecked) : data(start), bytes(size) {}

  template <class T>
    requires std::convertible_to<T*, Pointer>
  BasicBuffer(T* start, std::size_t size)
      : data(start), bytes(size), type(detail::type_of<detail::InnermostOf<T>>()) {}

  /// By reference, so that an array does not decay to a pointer and lose its size.
  template <class T>
    requires std::convertible_to<T*, Pointer>
  BasicBuffer(T* const& start) : BasicBuffer(start, unchecked) {}

  template <detail::ContainerFor<Pointer> Container>
  BasicBuffer(Container&& elements)  // NOLINT(bugprone-forwarding-reference-overload)
      : BasicBuffer(std::span(elements).data(), std::span(elements).size_bytes()) {
    starts_at_data = true;
  }

  /// What one reduction has written can be the input of the next.
  template <std::convertible_to<Pointer> Other>
  BasicBuffer(BasicBuffer<Other> other)
      : data(other.data),
        bytes(other.bytes),
        type(other.type),
        starts_at_data(other.starts_at_data) {}

  Pointer data = nullptr;
  std::size_t bytes = 0;
  /// None for void, for bytes and for any type that is not a standard number.
  std::optional<Type> type{};
  /// Whether the memory before `data` is known to be another's, which rules out negative strides.
  bool starts_at_data = false;
};
using Buffer = BasicBuffer<void*>;
using ConstBuffer = BasicBuffer<const void*>;

}  // namespace dynreduce
