#include "rows.hpp"

#include <algorithm>

#include "formats.hpp"

namespace dynreduce::reference {

Row::Row(const Problem& problem, std::span<const Array> arrays)
    : arrays_(arrays),
      tiling_(problem),
      keeps_integers_(problem.transform.value().function == Function::layer_norm &&
                      holds_wholes(problem.type)) {
  for (std::size_t i = 0; i < problem.operands.size(); ++i) {
    const Role role = problem.operands[i].role;
    if (role == Role::where || role == Role::unless) mask_ = i + 1;
    mask_is_inverted_ |= role == Role::unless;
  }
}

void Row::move_to(std::int64_t number) { tiling_.kept.list(number, 1, tile_.outputs); }

Precise Row::load(std::size_t array, const Place& element) const {
  const auto& [type, data] = arrays_[array];
  const std::int64_t offset = start().arrays.at(array) + element.arrays.at(array);
  if (array == 0 && keeps_integers_) return static_cast<Precise>(load_whole(type, data, offset));
  return load_real(type, data, offset);
}

void Row::each_piece(const std::function<void()>& visit) {
  constexpr std::int64_t piece = 512;
  for (std::int64_t first = 0; first < length(); first += piece) {
    tiling_.reduced.list(first, std::min(piece, length() - first), tile_.elements);
    visit();
  }
}

void Row::each_element(const std::function<void(const RowElement&)>& visit) {
  RowElement element;
  each_piece([&] {
    for (const Place& place : tile_.elements) {
      for (std::size_t i = 0; i < arrays_.size(); ++i) element.values.at(i) = load(i, place);
      element.present = mask_ == 0 || (element.values.at(mask_) != 0) != mask_is_inverted_;
      element.position = place.position;
      element.mapped = start().mapped + place.mapped;
      visit(element);
    }
  });
}

void Row::each_tile(const std::function<void(const Tile&)>& visit) {
  each_piece([&] {
    tile_.read(arrays_, false);
    visit(tile_);
  });
}

}  // namespace dynreduce::reference
