#include "shards/header.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/operation_table.hpp"
#include "core/reduction.hpp"
#include "core/type_table.hpp"
#include "kernel_templates/states/geometry.h"
#include "plan/formula.hpp"

namespace dynreduce {
namespace {

static_assert(std::endian::native == std::endian::little, "states are little-endian");

constexpr std::array<char, 8> states_magic{'d', 'y', 'n', 'r', 's', 't', 'a', 't'};

enum ModeBit : std::uint8_t { omit_bit = 1, ties_last_bit = 2, reproducible_bit = 4 };
enum TextKind : std::uint8_t { no_text, expression_text, definition_text };

struct Preamble {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint8_t operations;
  std::uint8_t rank;
  std::uint8_t mode;
  std::uint8_t zero;
  std::uint64_t index_end;
};

/// Types have their codes of the C API, where 0 is none.
struct OperationEntry {
  std::uint8_t op;
  std::uint8_t accumulator;
  std::uint8_t indices;
  std::uint8_t text_kind;
  /// Of a definition's `x`.
  std::uint8_t value;
  std::uint8_t weighted;
  std::uint16_t record_bytes;
  std::uint64_t text_digest;

  bool operator==(const OperationEntry&) const = default;
};

static_assert(offsetof(Preamble, index_end) == 8 * StatesHeader::index_end_word);
static_assert(sizeof(Preamble) + max_operations * sizeof(OperationEntry) +
                  8 * std::size_t{max_rank} ==
              8 * std::size_t{kernels::states::max_header_words});

std::uint8_t header_code(Type type) { return static_cast<std::uint8_t>(type) + 1; }

std::uint8_t accumulator_code(const OperationSpec& spec, const Operation& asked, Type elements) {
  const OperationRow& row = row_of(spec.op);
  if (!row.is_exact()) return header_code(spec.recorded);
  if (row.method != Method::extremes) return 0;
  const bool single = is_float(elements) && elements != Type::f64 && asked.accumulator != Type::f64;
  return header_code(single ? Type::f32 : key_type(spec.op, elements));
}

std::uint64_t text_digest(const UserCode& code) {
  return fnv1a(code.parameter_list().append(";").append(code.text));
}

OperationEntry entry_of(const OperationSpec& spec, const Operation& asked,
                        const Computation& computation, StatesHeader::Format format) {
  const Record record = record_of(spec, computation);
  OperationEntry entry{};
  entry.op = static_cast<std::uint8_t>(spec.op);
  entry.accumulator = accumulator_code(spec, asked, computation.elements_of(spec).type);
  entry.weighted = computation.weights_array() != 0 ? 1 : 0;
  entry.indices = spec.indices ? 1 : 0;
  entry.record_bytes = static_cast<std::uint16_t>(
      format == StatesHeader::Format::first ? record.format1_bytes() : record.bytes);
  if (spec.user) {
    entry.text_kind = spec.user->is_definition ? definition_text : expression_text;
    entry.value = spec.user->is_definition ? header_code(spec.user->argument) : 0;
    entry.text_digest = text_digest(*spec.user);
  }
  return entry;
}

std::uint8_t mode_of(const Problem& problem, const Computation& computation) {
  const bool last = problem.ties == Ties::last && computation.tracks_positions();
  return (problem.nan == Nan::omit ? omit_bit : 0) | (last ? ties_last_bit : 0) |
         (problem.reproducible ? reproducible_bit : 0);
}

template <class Piece>
void append_words(std::vector<std::uint64_t>& words, const Piece& piece) {
  const auto more = std::bit_cast<std::array<std::uint64_t, sizeof(Piece) / 8>>(piece);
  words.insert(words.end(), more.begin(), more.end());
}

template <class Piece>
Piece piece_at(const void* start, std::size_t offset) {
  Piece piece;
  std::memcpy(&piece, static_cast<const std::byte*>(start) + offset, sizeof piece);
  return piece;
}

std::string type_text(std::uint8_t code) {
  if (code == 0 || code > all_types.size()) return fmt::format("type {}", code);
  return std::string(name_of(static_cast<Type>(code - 1)));
}

std::string entry_text(const OperationEntry& entry) {
  std::string text = entry.op < all_ops.size() ? std::string(name_of(static_cast<Op>(entry.op)))
                                               : fmt::format("code {}", entry.op);
  if (entry.text_kind == definition_text) {
    text = fmt::format("the definition {:016x} over {}", entry.text_digest, type_text(entry.value));
  } else if (entry.text_kind != no_text) {
    text += fmt::format(" of the expression {:016x}", entry.text_digest);
  }
  if (entry.weighted != 0) text += " with weights";
  if (entry.indices != 0) text += " with indices";
  if (entry.accumulator != 0) text += ", accumulator " + type_text(entry.accumulator);
  return fmt::format("{} ({} bytes)", text, entry.record_bytes);
}

std::string mode_text(const Preamble& preamble) {
  const int bits = preamble.mode | preamble.zero << 8;
  if (bits > (omit_bit | ties_last_bit | reproducible_bit)) return fmt::format("{:#x}", bits);
  return fmt::format(
      "nan={} ties={} reproducible={}", (bits & omit_bit) != 0 ? "omit" : "propagate",
      (bits & ties_last_bit) != 0 ? "last" : "first", (bits & reproducible_bit) != 0);
}

std::string preamble_mismatch(const Preamble& given, const Preamble& own) {
  if (given.magic != own.magic) {
    return fmt::format(
        "start with the word {:#018x}; dynreduce's start with {:#018x}, or \"dynrstat\"",
        std::bit_cast<std::uint64_t>(given.magic), std::bit_cast<std::uint64_t>(own.magic));
  }
  if (given.version != own.version) {
    return fmt::format("have format version {}; this release reads versions 1 to {}", given.version,
                       own.version);
  }
  if (given.operations != own.operations) {
    return fmt::format("have {} operations; the plan has {}", given.operations, own.operations);
  }
  if (given.rank != own.rank) {
    return fmt::format("have an output of rank {}; the plan's has rank {}", given.rank, own.rank);
  }
  return "";
}

std::vector<i64> lengths_at(const void* start, std::size_t offset, std::size_t rank) {
  std::vector<i64> lengths(rank);
  for (std::size_t i = 0; i < rank; ++i) lengths[i] = piece_at<i64>(start, offset + 8 * i);
  return lengths;
}

/// For two whole headers with as many operations and axes.
std::string contents_mismatch(const void* given, const void* own) {
  const auto theirs = piece_at<Preamble>(given, 0);
  const auto ours = piece_at<Preamble>(own, 0);
  if (theirs.mode != ours.mode || theirs.zero != 0) {
    return fmt::format("have the mode {}; the plan has {}", mode_text(theirs), mode_text(ours));
  }
  std::size_t at = sizeof(Preamble);
  for (int i = 0; i < ours.operations; ++i, at += sizeof(OperationEntry)) {
    const auto entry = piece_at<OperationEntry>(given, at);
    if (const auto wanted = piece_at<OperationEntry>(own, at); entry != wanted) {
      return fmt::format("have as operation {} {}; the plan has {}", i, entry_text(entry),
                         entry_text(wanted));
    }
  }
  for (std::size_t axis = 0; axis < ours.rank; ++axis) {
    if (piece_at<i64>(given, at + 8 * axis) != piece_at<i64>(own, at + 8 * axis)) {
      return fmt::format("have the output lengths {}; the plan has {}",
                         listed(lengths_at(given, at, ours.rank)),
                         listed(lengths_at(own, at, ours.rank)));
    }
  }
  return "";
}

}  // namespace

StatesHeader::StatesHeader(const Problem& problem, const Computation& computation,
                           std::span<const i64> output_lengths, Format format) {
  append_words(words_, Preamble{.magic = states_magic,
                                .version = static_cast<std::uint32_t>(format),
                                .operations = static_cast<std::uint8_t>(problem.operations.size()),
                                .rank = static_cast<std::uint8_t>(output_lengths.size()),
                                .mode = mode_of(problem, computation),
                                .zero = 0,
                                .index_end = 0});
  for (std::size_t i = 0; i < problem.operations.size(); ++i) {
    const OperationEntry entry =
        entry_of(computation.operations[i], problem.operations[i], computation, format);
    append_words(words_, entry);
    record_bytes_ += entry.record_bytes;
  }
  states_bytes_ = record_bytes_;
  for (const i64 length : output_lengths) {
    append_words(words_, length);
    states_bytes_ *= length;
  }
  states_bytes_ += bytes();
}

StatesHeader::Format StatesHeader::format_of(const void* start, std::size_t given_bytes) {
  const bool first = given_bytes >= sizeof(Preamble) && piece_at<Preamble>(start, 0).version == 1;
  return first ? Format::first : Format::present;
}

std::uint64_t StatesHeader::index_end_of(const void* start) {
  return piece_at<Preamble>(start, 0).index_end;
}

std::string StatesHeader::mismatch(const void* start, std::size_t given_bytes) const {
  std::string reason;
  if (given_bytes >= sizeof(Preamble)) {
    reason = preamble_mismatch(piece_at<Preamble>(start, 0), piece_at<Preamble>(words_.data(), 0));
  }
  if (reason.empty() && given_bytes >= bytes()) reason = contents_mismatch(start, words_.data());
  if (reason.empty() && given_bytes < states_bytes_) {
    reason = fmt::format("have {} bytes; they need {}", given_bytes, states_bytes_);
  }
  return reason;
}

}  // namespace dynreduce
