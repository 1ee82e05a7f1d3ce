// The inputs of all cases, in one allocation.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "tooling/device_resources.hpp"

namespace dynreduce::bench {

/// Normal deviates, unless they would make an operation's result the same everywhere.
enum class Distribution {
  normal,
  positive,
  near_one,
  some_zeros,
  few_zeros,
  few_nonzeros,
  most_ones,
  classes
};

std::string_view name_of(Distribution distribution);

struct DataKind {
  Type type;
  Distribution distribution;
  /// How many there are, for targets. Each is as likely as the others.
  i64 classes = 0;

  auto operator<=>(const DataKind&) const = default;
};

DataKind data_kind_of(const Problem& problem);
DataKind data_kind_of(const Problem& problem, const Operand& operand);

/// Cases of the same kind of data share it, so it pays to take them together.
class RandomData {
 public:
  RandomData(const Engine& engine, const DeviceStream& stream, i64 capacity_bytes);

  /// A device address with at least that many bytes of this kind.
  const std::byte* on_device(DataKind kind, i64 bytes);

  /// Gives some of those bytes another kind, until the next call of on_device.
  void overwrite(DataKind kind, i64 first_byte, i64 end_byte);
  void overwrite(std::span<const std::byte> bytes, i64 first_byte);

  /// The first bytes of what on_device gave last, in host memory.
  const std::byte* on_host(i64 bytes);

 private:
  const DeviceBuffer& table_of(DataKind kind);
  void fill(DataKind kind, i64 first_word, i64 end_word);

  Device& device_;
  const DeviceStream& stream_;
  std::unique_ptr<Kernel> fill_;
  std::map<DataKind, DeviceBuffer> tables_;
  DeviceBuffer data_;
  std::optional<DataKind> kind_;
  i64 filled_words_ = 0;
  std::vector<std::byte> mirror_;
  i64 mirrored_bytes_ = 0;
};

}  // namespace dynreduce::bench
