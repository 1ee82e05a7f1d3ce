#include "host/bench/timing/random_data.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "host/bench/cases/draws.hpp"
#include "host/bench/embedded.hpp"
#include "host/bench/timing/own_kernel.hpp"
#include "host/reference/elements.hpp"
#include "tooling/vocabulary.hpp"

namespace dynreduce::bench {
namespace {

constexpr i64 word_bytes = sizeof(kernels::u64);

Distribution distribution_for(Op op) {
  switch (op) {
    case Op::logsum:
      return Distribution::positive;
    case Op::prod:
    case Op::prod_nonzero:
      return Distribution::near_one;
    case Op::count_nonzero:
      return Distribution::some_zeros;
    case Op::all:
      return Distribution::few_zeros;
    case Op::any:
      return Distribution::few_nonzeros;
    default:
      return Distribution::normal;
  }
}

/// Integers span their range in eight deviations.
double spread_over(Type type, double deviate) {
  if (is_float(type)) return deviate;
  if (type == Type::boolean) return deviate > 0 ? 1 : 0;
  const double deviation = std::ldexp(1.0, 8 * static_cast<int>(size_of(type)) - 3);
  return (is_signed_integer(type) ? deviate : deviate + 4) * deviation;
}

double element_from(DataKind kind, double deviate) {
  switch (kind.distribution) {
    case Distribution::normal:
      return spread_over(kind.type, deviate);
    case Distribution::positive:
      return spread_over(kind.type, std::abs(deviate));
    case Distribution::near_one:
      // A product of odd integers wraps, but never becomes 0.
      return is_float(kind.type) ? std::exp(deviate / 4096) : 2 * std::round(std::abs(deviate)) + 1;
    case Distribution::some_zeros:
      return deviate > 0 ? spread_over(kind.type, deviate) : 0;
    case Distribution::few_zeros:
      return deviate > 3 ? 0 : 1;
    case Distribution::few_nonzeros:
      return deviate > 3 ? 1 : 0;
    case Distribution::most_ones:
      return deviate < 0.5244 ? 1 : 0;  // Seven in ten.
    case Distribution::classes: {
      const auto classes = static_cast<double>(kind.classes);
      const double share_below = std::erfc(-deviate / std::numbers::sqrt2) / 2;
      return std::min(std::floor(share_below * classes), classes - 1);
    }
  }
  return 0;
}

/// Each deviate appears with both signs, or the table's own mean would swamp long sums.
void write_table(DataKind kind, std::span<std::byte> table) {
  const auto half = static_cast<i64>(table.size() / size_of(kind.type) / 2);
  Draws draws(1);
  for (i64 i = 0; i < half; ++i) {
    const double radius = std::sqrt(-2 * std::log(draws.fraction()));
    const double deviate = radius * std::cos(2 * std::numbers::pi * draws.fraction());
    reference::store_real(kind.type, element_from(kind, deviate), table.data(), i);
    reference::store_real(kind.type, element_from(kind, -deviate), table.data(), half + i);
  }
}

}  // namespace

std::string_view name_of(Distribution distribution) {
  constexpr std::array names{"normal",    "positive",     "near_one",  "some_zeros",
                             "few_zeros", "few_nonzeros", "most_ones", "classes"};
  return names.at(static_cast<std::size_t>(distribution));
}

DataKind data_kind_of(const Problem& problem) {
  if (problem.operations.empty()) return {problem.type, Distribution::normal};
  return {problem.type, distribution_for(problem.operations.front().op)};
}

DataKind data_kind_of(const Problem& problem, const Operand& operand) {
  if (operand.name == "target")
    return {operand.type, Distribution::classes, checked(problem).count};
  if (operand.role == Role::where) return {operand.type, Distribution::most_ones};
  return {operand.type,
          operand.role == Role::weights ? Distribution::positive : Distribution::normal};
}

RandomData::RandomData(const Engine& engine, const DeviceStream& stream, i64 capacity_bytes)
    : device_(device_of(engine)),
      stream_(stream),
      fill_(load_own_kernel(engine, fill_kernel_text)),
      data_(device_, round_up(capacity_bytes, word_bytes)) {
  if (!data_.on_host()) mirror_.reserve(data_.size());
}

const DeviceBuffer& RandomData::table_of(DataKind kind) {
  const auto [entry, is_new] =
      tables_.try_emplace(kind, device_, word_bytes << kernels::bench::table_bits);
  if (is_new) entry->second.write([&](std::span<std::byte> table) { write_table(kind, table); });
  return entry->second;
}

void RandomData::fill(DataKind kind, i64 first_word, i64 end_word) {
  const kernels::bench::FillArguments arguments{
      .table = reinterpret_cast<const kernels::u64*>(table_of(kind).data()),
      .words = reinterpret_cast<kernels::u64*>(data_.data()),
      .begin = static_cast<kernels::u64>(first_word),
      .end = static_cast<kernels::u64>(end_word)};
  launch_own_kernel(*fill_, ceil_div(end_word - first_word, kernels::bench::fill_words), arguments,
                    stream_.get());
  stream_.synchronize();
}

const std::byte* RandomData::on_device(DataKind kind, i64 bytes) {
  if (kind != kind_) filled_words_ = mirrored_bytes_ = 0;
  kind_ = kind;
  const i64 words = ceil_div(bytes, word_bytes);
  if (words > filled_words_) fill(kind, std::exchange(filled_words_, words), words);
  return data_.data();
}

void RandomData::overwrite(DataKind kind, i64 first_byte, i64 end_byte) {
  fill(kind, first_byte / word_bytes, ceil_div(end_byte, word_bytes));
  kind_.reset();
  mirrored_bytes_ = std::min(mirrored_bytes_, first_byte);
}

void RandomData::overwrite(std::span<const std::byte> bytes, i64 first_byte) {
  data_.upload(bytes, first_byte);
  kind_.reset();
  mirrored_bytes_ = std::min(mirrored_bytes_, first_byte);
}

const std::byte* RandomData::on_host(i64 bytes) {
  if (data_.on_host()) return data_.data();
  if (bytes > mirrored_bytes_) {
    if (bytes > std::ssize(mirror_)) mirror_.resize(bytes);
    data_.download(std::span(mirror_).first(bytes).subspan(mirrored_bytes_), mirrored_bytes_);
    mirrored_bytes_ = bytes;
  }
  return mirror_.data();
}

}  // namespace dynreduce::bench
