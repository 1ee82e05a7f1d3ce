#include "properties/states_decoder.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <string>

#include "dynreduce/dynreduce.h"

namespace dynreduce::test {
namespace {

class StatesReader {
 public:
  explicit StatesReader(std::span<const std::byte> bytes) : rest_(bytes) {}

  [[nodiscard]] std::size_t left() const { return rest_.size(); }

  std::uint64_t whole(std::size_t bytes) {
    if (bytes > rest_.size()) throw std::runtime_error("the states end early");
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < bytes; ++i)
      value |= std::to_integer<std::uint64_t>(rest_[i]) << 8 * i;
    rest_ = rest_.subspan(bytes);
    return value;
  }
  int byte() { return static_cast<int>(whole(1)); }
  std::int64_t signed_word() { return static_cast<std::int64_t>(whole(8)); }
  long double real() { return std::bit_cast<double>(whole(8)); }

  void expect(std::size_t bytes, std::uint64_t value) {
    if (whole(bytes) != value) throw std::runtime_error("expected " + std::to_string(value));
  }

 private:
  std::span<const std::byte> rest_;
};

/// Reads one operation's record.
class RecordDecoder {
 public:
  RecordDecoder(StatesReader& reader, const DecodedOperation& operation, bool reproducible)
      : in_(reader),
        op_(operation.op),
        accumulator_(operation.accumulator),
        weighted_(operation.weighted != 0),
        reproducible_(reproducible) {}

  long double result(std::int64_t& index) {
    if (weighted_) return weighted_result();
    switch (op_) {
      case DYNREDUCE_OP_SUM:
      case DYNREDUCE_OP_NORM1:
      case DYNREDUCE_OP_SUMSQ:
        return sum();
      case DYNREDUCE_OP_LOGSUM:
        return std::log(sum());
      case DYNREDUCE_OP_NORM2:
        return std::sqrt(sum());
      case DYNREDUCE_OP_RMS: {
        const long double squares = sum();
        return std::sqrt(squares / in_.whole(8));
      }
      case DYNREDUCE_OP_MEAN: {
        const long double all = sum();
        const long double count = in_.whole(8);
        const long double low = single() ? 0 : in_.whole(8);
        return (all + low + (single() ? 0 : 0x1p64L * in_.signed_word())) / count;
      }
      case DYNREDUCE_OP_LOGSUMEXP: {
        const long double shift = in_.real();
        const long double first = in_.real();
        return shift + std::log1p(first - 1 + in_.real());
      }
      case DYNREDUCE_OP_VAR:
        return variance();
      case DYNREDUCE_OP_STD:
        return std::sqrt(variance());
      case DYNREDUCE_OP_PROD:
      case DYNREDUCE_OP_PROD_NONZERO: {
        const long double fraction = number();
        if (!is_whole()) return std::ldexp(fraction, static_cast<int>(in_.signed_word()));
        const long double real = in_.real();
        return std::abs(real) < 0x1p62 ? fraction : real;
      }
      case DYNREDUCE_OP_ALL:
      case DYNREDUCE_OP_ANY:
      case DYNREDUCE_OP_COUNT_NONZERO:
      case DYNREDUCE_OP_COUNT:
        return in_.whole(8);
      default: {
        const long double extreme = number();
        index = in_.signed_word();
        return op_ == DYNREDUCE_OP_ARGMIN || op_ == DYNREDUCE_OP_ARGMAX ? index : extreme;
      }
    }
  }

 private:
  [[nodiscard]] bool single() const { return accumulator_ == DYNREDUCE_TYPE_F32; }
  [[nodiscard]] bool is_whole() const { return !single() && accumulator_ != DYNREDUCE_TYPE_F64; }

  [[nodiscard]] bool sums_squares() const {
    return op_ == DYNREDUCE_OP_SUMSQ || op_ == DYNREDUCE_OP_NORM2 || op_ == DYNREDUCE_OP_RMS;
  }

  long double number() {
    if (accumulator_ == DYNREDUCE_TYPE_I64) return in_.signed_word();
    return is_whole() ? in_.whole(8) : in_.real();
  }

  long double total() {
    const long double first = in_.real();
    return single() ? first : first + in_.real();
  }

  long double three_totals() {
    long double all = 0;
    for (const int exponent : {-1200, 0, 1200}) all += std::ldexp(total(), exponent);
    return all;
  }

  long double sum() {
    if (is_whole()) {
      long double all = op_ == DYNREDUCE_OP_SUM ? number() : in_.whole(8);
      all += 0x1p64L * in_.signed_word();
      return all + (sums_squares() ? 0x1p128L * in_.signed_word() : 0);
    }
    if (!reproducible_ && !single() && sums_squares()) return three_totals();
    if (!reproducible_) {
      const long double plain = total();
      const long double shrunk = single() ? 0 : total();
      if (op_ == DYNREDUCE_OP_SUM) in_.real();
      return plain + 0x1p50L * shrunk;
    }
    const long double narrow = bins(2);
    return single() ? narrow : narrow + bins(3);
  }

  long double bins(int count) {
    std::array<long double, 3> units{};
    std::array<std::uint64_t, 3> low{};
    for (int k = 0; k < count; ++k) low.at(k) = in_.whole(8);
    for (int k = 0; k < count; ++k) {
      units.at(k) = std::ldexp(1.0L, 64) * static_cast<std::int32_t>(in_.whole(4)) + low.at(k);
    }
    const auto top = static_cast<std::int32_t>(in_.whole(4));
    long double all = std::bit_cast<float>(static_cast<std::uint32_t>(in_.whole(4)));
    if (count == 3) in_.expect(4, 0);
    const int bias = weighted_ ? 2200 : sums_squares() ? 2045 : 1022;
    for (int k = 0; k < count; ++k) all += std::ldexp(units.at(k), 40 * (top - k) - bias);
    return all;
  }

  long double variance() {
    const long double count = in_.real();
    in_.real();
    in_.real();
    const long double deviations = total();
    return std::ldexp(deviations / count, 2 * static_cast<int>(in_.signed_word()));
  }

  long double three_words() {
    const long double low = in_.whole(8);
    const std::uint64_t middle = in_.whole(8);
    // Together the upper two words are signed, and apart they would lose a small sum's digits.
    __extension__ const auto high = (__int128{in_.signed_word()} << 64) + middle;
    return low + 0x1p64L * static_cast<long double>(high);
  }

  long double products() {
    if (is_whole()) return three_words();
    return reproducible_ ? bins(3) : single() ? total() : three_totals();
  }

  long double weighted_result() {
    if (op_ == DYNREDUCE_OP_SUM) {
      const long double all = products();
      if (!is_whole() && !reproducible_) in_.real();
      return all;
    }
    if (op_ == DYNREDUCE_OP_MEAN) {
      long double above = products();
      const long double below = products();
      if (single()) return above / below;
      above += three_words();
      return above / (below + three_words());
    }
    std::array<long double, 8> words{};
    for (long double& word : words) word = in_.real();
    const auto [mean, mean_rest, deviations, weights, unit, weight_unit, deviations_rest,
                weights_rest] = words;
    const long double variance =
        (deviations + deviations_rest) / (weights + weights_rest) * unit * unit / 4;
    return op_ == DYNREDUCE_OP_VAR ? variance : std::sqrt(variance);
  }

  StatesReader& in_;
  int op_;
  int accumulator_;
  bool weighted_;
  bool reproducible_;
};

void decode_record(StatesReader& reader, DecodedOperation& operation, bool reproducible) {
  const std::size_t end = reader.left() - operation.record_bytes;
  std::int64_t index = 0;
  if (operation.text_kind == 2) {
    while (reader.left() != end) reader.byte();
    operation.results.push_back(0);
  } else {
    operation.results.push_back(RecordDecoder(reader, operation, reproducible).result(index));
  }
  operation.result_indices.push_back(index);
  if (reader.left() != end) throw std::runtime_error("a record has not the size that is stated");
}

}  // namespace

DecodedStates decode_states(std::span<const std::byte> bytes) {
  StatesReader reader(bytes);
  for (const char letter : std::string("dynrstat")) reader.expect(1, letter);
  reader.expect(4, 2);
  DecodedStates states;
  states.operations.resize(reader.byte());
  states.lengths.resize(reader.byte());
  states.mode = reader.byte();
  reader.expect(1, 0);
  states.index_end = reader.whole(8);
  for (DecodedOperation& operation : states.operations) {
    for (int* field : {&operation.op, &operation.accumulator, &operation.indices,
                       &operation.text_kind, &operation.value_type, &operation.weighted}) {
      *field = reader.byte();
    }
    operation.record_bytes = reader.whole(2);
    operation.text_hash = reader.whole(8);
  }
  std::int64_t outputs = 1;
  for (std::int64_t& length : states.lengths) {
    length = reader.signed_word();
    outputs *= length;
  }
  for (; outputs > 0; --outputs) {
    for (DecodedOperation& operation : states.operations)
      decode_record(reader, operation, (states.mode & 4) != 0);
  }
  if (reader.left() != 0) throw std::runtime_error("bytes follow the last record");
  return states;
}

}  // namespace dynreduce::test
