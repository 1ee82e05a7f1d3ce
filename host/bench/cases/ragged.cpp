#include "host/bench/cases/ragged.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "host/bench/cases/draws.hpp"
#include "host/bench/csv.hpp"
#include "host/reference/elements.hpp"

namespace dynreduce::bench {
namespace {

constexpr std::array<std::string_view, 5> mix_names{"equal", "uniform", "power", "sparse", "giant"};
constexpr i64 most_list_arrays = 1 << 20;

void parse_offsets(std::string_view text, Raggedness& raggedness) {
  const auto parts = split(text, ':');
  const auto* const mix = std::ranges::find(mix_names, parts.size() == 3 ? parts[1] : "");
  if (mix != mix_names.end()) raggedness.mean_length = whole_number<i64>(parts[2], "operands");
  if (mix == mix_names.end() || raggedness.mean_length < 1 ||
      raggedness.mean_length > max_elements) {
    refuse(
        "'offsets={}' describes no segments; write TYPE:MIX:MEAN as in i64:uniform:16, with a mean "
        "length of at least 1 and one of the mixes {}",
        text, joined(mix_names, ", "));
  }
  raggedness.offsets_type = type_named(parts[0]);
  raggedness.mix = static_cast<Mix>(mix - mix_names.begin());
}

std::vector<i64> parse_list(std::string_view text) {
  std::vector<i64> lengths;
  for (const std::string_view term : split(text, '+')) {
    const std::size_t star = term.find('*');
    const i64 times = star == term.npos ? 1 : whole_number<i64>(term.substr(0, star), "operands");
    const i64 length = whole_number<i64>(term.substr(star + 1), "operands");
    if (times < 1 || times > most_list_arrays - std::ssize(lengths) || length < 0 ||
        length > max_elements / most_list_arrays * 64) {
      refuse("'{}' describes no arrays; write COUNT*LENGTH, with at most {} arrays in all", term,
             most_list_arrays);
    }
    lengths.insert(lengths.end(), times, length);
  }
  return lengths;
}

std::string list_text(const std::vector<i64>& lengths) {
  std::vector<std::string> terms;
  for (auto first = lengths.begin(); first != lengths.end();) {
    const auto end = std::find_if(first, lengths.end(), [&](i64 other) { return other != *first; });
    terms.push_back(fmt::format("{}*{}", end - first, *first));
    first = end;
  }
  return joined(terms, "+");
}

/// It needs no state, so comparison/ragged.py gets the same numbers from a few array operations.
i64 hash_of_segment(i64 segment) {
  std::uint64_t mixed = static_cast<std::uint64_t>(segment + 1) * 0x9e3779b97f4a7c15;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
  return static_cast<i64>(mixed >> 1);
}

i64 segment_count(const Raggedness& raggedness, i64 total) {
  return std::max<i64>(total / raggedness.mean_length, 1);
}

/// Each length is inversely proportional to a rank, and the ranks are shuffled.
void fill_by_power_law(std::span<i64> lengths, i64 total) {
  std::iota(lengths.begin(), lengths.end(), 0);
  std::ranges::sort(lengths, {}, hash_of_segment);
  const double longest =
      static_cast<double>(total) / (std::log(static_cast<double>(lengths.size())) + 0.5772);
  for (i64& length : lengths) length = std::llround(longest / static_cast<double>(length + 1));
}

i64 length_of_segment(const Raggedness& raggedness, i64 segment, i64 total) {
  const i64 mean = raggedness.mean_length;
  const i64 hash = hash_of_segment(segment);
  switch (raggedness.mix) {
    case Mix::uniform:
      return hash % (2 * mean + 1);
    case Mix::sparse:
      return hash % 16 == 0 ? hash / 16 % (32 * mean + 1) : 0;
    case Mix::giant:
      return hash % (mean + 1) + (segment == segment_count(raggedness, total) / 3 ? total / 2 : 0);
    default:
      return mean;
  }
}

std::vector<std::byte> bytes_as(Type type, const std::vector<i64>& numbers) {
  std::vector<std::byte> bytes(numbers.size() * size_of(type));
  reference::convert(Type::i64, numbers.data(), type, bytes.data(), numbers.size());
  return bytes;
}

}  // namespace

Raggedness take_raggedness(std::string& operands) {
  Raggedness raggedness;
  std::vector<std::string_view> others;
  for (const std::string_view item : split(operands, ' ')) {
    const std::string_view value = item.substr(item.find('=') + 1);
    if (item.starts_with("offsets=")) {
      parse_offsets(value, raggedness);
    } else if (item.starts_with("take=")) {
      raggedness.take_type = type_named(value);
    } else if (item.starts_with("list=") || item.starts_with("each=")) {
      raggedness.list_lengths = parse_list(value);
      raggedness.is_each = item.starts_with("each=");
    } else {
      others.push_back(item);
    }
  }
  operands = joined(others, " ");
  return raggedness;
}

std::string text_of(const Raggedness& raggedness) {
  std::vector<std::string> items;
  if (raggedness.offsets_type) {
    items.push_back(fmt::format("offsets={}:{}:{}", name_of(*raggedness.offsets_type),
                                mix_names.at(static_cast<std::size_t>(raggedness.mix)),
                                raggedness.mean_length));
  }
  if (raggedness.take_type) items.push_back(fmt::format("take={}", name_of(*raggedness.take_type)));
  if (!raggedness.list_lengths.empty())
    items.push_back((raggedness.is_each ? "each=" : "list=") + list_text(raggedness.list_lengths));
  return joined(items, " ");
}

void make_ragged(Problem& problem, const Raggedness& raggedness) {
  if (!raggedness.is_used()) return;
  const i64 total = checked(problem).count;
  const std::vector<i64>& lengths = raggedness.list_lengths;
  if (raggedness.offsets_type || raggedness.take_type) {
    if (!raggedness.offsets_type) refuse("the benchmark's `take` needs offsets beside it");
    if (raggedness.offsets_type == Type::i32 || raggedness.take_type == Type::i32) {
      if (total >> 31 != 0) refuse("i32 cannot hold positions up to {}; choose i64", total);
    }
    Segments& segments = problem.segments.emplace(Segments{.check = false});
    segments.offsets = Positions{*raggedness.offsets_type, segment_count(raggedness, total) + 1};
    if (raggedness.take_type) segments.take = Positions{*raggedness.take_type, total};
  }
  if (lengths.empty()) return;
  const i64 listed = std::reduce(lengths.begin(), lengths.end());
  if (problem.lengths != std::vector{listed} || !problem.strides.empty()) {
    refuse(
        "the list's arrays have {} elements; that must be the case's one length, with no strides",
        listed);
  }
  problem.lengths = {};
  problem.axes = Axes::all();
  problem.list = List{.each = raggedness.is_each};
  for (const i64 length : lengths) problem.list->tensors.push_back({.lengths = {length}});
}

Problem plain_problem(Problem problem) {
  if (problem.list) {
    problem.lengths = {0};
    problem.axes = {0};
    for (const Tensor& tensor : problem.list->tensors) problem.lengths[0] += tensor.lengths.at(0);
  }
  problem.list.reset();
  problem.segments.reset();
  return problem;
}

std::vector<i64> offsets_of(const Raggedness& raggedness, i64 total) {
  std::vector<i64> offsets(segment_count(raggedness, total) + 1);
  const std::span lengths = std::span(offsets).subspan(1);
  if (raggedness.mix == Mix::power) {
    fill_by_power_law(lengths, total);
  } else {
    for (i64 i = 0; i < std::ssize(lengths); ++i)
      lengths[i] = length_of_segment(raggedness, i, total);
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin(),
                   [&](i64 end, i64 length) { return std::min(end + length, total); });
  offsets.back() = total;
  return offsets;
}

std::vector<std::vector<std::byte>> position_arrays(const Problem& problem,
                                                    const Raggedness& raggedness) {
  std::vector<std::vector<std::byte>> arrays;
  if (!raggedness.offsets_type) return arrays;
  const i64 total = checked(problem).count;
  arrays.push_back(bytes_as(*raggedness.offsets_type, offsets_of(raggedness, total)));
  if (!raggedness.take_type) return arrays;
  std::vector<i64> positions(total);
  std::iota(positions.begin(), positions.end(), 0);
  Draws(1).shuffle(positions);
  arrays.push_back(bytes_as(*raggedness.take_type, positions));
  return arrays;
}

}  // namespace dynreduce::bench
