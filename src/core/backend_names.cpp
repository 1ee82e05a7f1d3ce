#include <array>

#include "core/named_values.hpp"
#include "dynreduce/types.hpp"

namespace dynreduce {

std::string_view name_of(Backend backend) {
  static constexpr std::array<std::string_view, 3> names{"hip", "cuda", "cpu"};
  return row_in(names, backend, "back end");
}

Backend backend_named(std::string_view name) {
  return value_named(std::array{Backend::hip, Backend::cuda, Backend::cpu}, name, "back end");
}

}  // namespace dynreduce
