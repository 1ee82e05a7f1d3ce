// The steps of kernel_templates/states/kernel.h, where the records' sizes are known only at run
// time.
#include <algorithm>
#include <cstring>

#include "general_path/general_path.hpp"
#include "general_path/outputs.hpp"
#include "general_path/pass.hpp"
#include "plan/formula.hpp"

namespace dynreduce::general_path {

/// One operation's share of an output's records.
struct RecordSteps::Part {
  RecordRoutines routines;
  std::size_t first_word;
  std::size_t words;
  i64 unfinished_bytes;
};

namespace {

using kernels::u64;
using kernels::states::Step;

struct RecordLaunch {
  const Reduction& whole;
  std::span<const RecordSteps::Part> parts;
  const kernels::states::Geometry& geometry;
  std::span<const Output> outputs;
  std::size_t record_words = parts.back().first_word + parts.back().words;

  [[nodiscard]] const u64* states_of(u64 part) const {
    if (geometry.part_stride == 0) return geometry.parts[part];
    return geometry.parts[0] + static_cast<i64>(part) * geometry.part_stride;
  }
  [[nodiscard]] u64* target_of(u64 output) const {
    return geometry.target + geometry.header_words + output * record_words;
  }

  void write_records(u64 output) const {
    u64* const records = target_of(offsets_of(geometry.map, output).value);
    for (std::size_t i = 0; const RecordSteps::Part& part : parts) {
      const std::byte* const state =
          static_cast<const std::byte*>(outputs[i++].values.data) + output * part.unfinished_bytes;
      std::uint64_t count = 0;
      std::memcpy(&count, state + part.unfinished_bytes - sizeof count, sizeof count);
      if (count == 0) {
        part.routines.clear(records + part.first_word);
      } else {
        part.routines.from(state, count, geometry, records + part.first_word);
      }
    }
  }

  void merge(u64 output, u64* records) const {
    for (const RecordSteps::Part& part : parts) {
      u64* const own = records + part.first_word;
      part.routines.clear(own);
      for (u64 i = 0; i < geometry.part_count; ++i) {
        const u64* const other =
            states_of(i) + geometry.header_words + output * record_words + part.first_word;
        if (i == 0) {
          std::copy_n(other, part.words, own);
        } else {
          part.routines.merge(own, other, geometry.map.totals.backwards != 0);
        }
      }
    }
  }

  void finish(u64 output, const u64* records) const {
    const std::uint64_t count = geometry.map.totals.count;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Targets targets = targets_of(whole.computation.operations[i], outputs[i],
                                         offsets_of(geometry.map, output), {1, 1});
      const Ending ending{&count, false, whole.corrections[i], whole.computation.input};
      const Finishers& finishers = parts[i].routines.finish;
      const u64* const own = records + parts[i].first_word;
      if (targets.values) finishers.values(own, 1, ending, *targets.values);
      if (targets.indices) finishers.indices(own, 1, ending, *targets.indices);
    }
  }

  void upgrade(u64 output) const {
    const u64* older = states_of(0) + geometry.header_words + output * geometry.older_word_count;
    for (std::size_t i = 0; i < record_words; ++i)
      target_of(output)[i] = (geometry.older_words[i / 64] >> i % 64 & 1) != 0 ? *older++ : 0;
  }

  void take(u64 item) const {
    if (geometry.step == Step::record) return write_records(item);
    if (geometry.step == Step::upgrade) return upgrade(item);
    if (geometry.step == Step::gather_headers) {
      std::copy_n(states_of(item), geometry.header_words,
                  geometry.target + item * geometry.header_words);
      return;
    }
    // The target may be one of the parts.
    u64 records[kernels::states::max_record_words];
    merge(item, records);
    if (geometry.step == Step::finish) return finish(item, records);
    std::copy_n(records, record_words, target_of(item));
  }
};

void run_record_task(const void* arguments, std::uint32_t task) {
  const auto& launch = *static_cast<const RecordLaunch*>(arguments);
  const kernels::states::Geometry& geometry = launch.geometry;
  if (task == 0 && geometry.step != Step::finish && geometry.step != Step::gather_headers)
    std::copy_n(geometry.header, geometry.header_words, geometry.target);
  const u64 first = u64{task} * kernels::states::items_per_task;
  const u64 end = std::min(first + kernels::states::items_per_task, geometry.items);
  for (u64 item = first; item < end; ++item) launch.take(item);
}

}  // namespace

RecordSteps::RecordSteps(Device& device, const Reduction& whole)
    : kernel_(device.load_function(run_record_task)) {
  const Computation& computation = whole.computation;
  for (std::size_t word = 0; const OperationSpec& spec : computation.operations) {
    const Routines routines = routines_of(
        {.computation = computation, .spec = spec, .has_avx2 = false, .is_sharded = true});
    const auto words = static_cast<std::size_t>(record_of(spec, computation).bytes / 8);
    parts_.push_back({routines.record, word, words, unfinished_bytes(routines)});
    word += words;
  }
}

RecordSteps::~RecordSteps() = default;

void RecordSteps::run(const LaunchShape& shape, const Reduction& whole,
                      const kernels::states::Geometry& geometry,
                      std::span<const Output> outputs) const {
  const RecordLaunch launch{whole, parts_, geometry, outputs};
  kernel_->launch(shape, std::as_bytes(std::span(&launch, 1)), {});
}

}  // namespace dynreduce::general_path
