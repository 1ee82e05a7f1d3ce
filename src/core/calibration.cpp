#include "core/calibration.hpp"

#include <fmt/format.h>

#include <cmath>
#include <locale>
#include <sstream>

#include "core/built_in_calibrations.hpp"
#include "core/errors.hpp"

namespace dynreduce {
namespace {

/// Lists the members of a struct under the names that they have in the code.
class ConstantList {
 public:
  std::vector<Constant> constants;

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): only a macro can spell a member's name.
#define ADD(member) add(name + "." #member, of.member)

  void add(const std::string& name, double& of) { constants.push_back({name, {&of, 1}}); }

  void add(const std::string& name, Corrections& of) {
    constants.push_back({name + ".when_short", of.when_short, true});
    constants.push_back({name + ".when_long", of.when_long, true});
  }

  void add(const std::string& name, FamilyTuning& of) {
    ADD(instructions_factor);
    ADD(closing_steps_factor);
    ADD(closing_instructions_factor);
    add(name, of.corrections);
  }

  void add(const std::string& name, GpuTuning& of) {
    ADD(launch_us);
    ADD(block_start_us);
    ADD(trip_us);
    ADD(early_trip_us);
    ADD(instruction_us);
    ADD(closing_step_us);
    ADD(closing_instruction_us);
    ADD(closing_share);
    ADD(processor_instructions_per_us);
    ADD(unhidden_issue_share);
    ADD(cache_line_us);
    ADD(bandwidth_share);
    ADD(segment_bytes);
    ADD(aligned_stretch_bytes);
    ADD(misaligned_stretch_bytes);
    ADD(scattered_write_bytes);
    ADD(drift_surcharge);
    ADD(ample_bytes_in_flight);
    ADD(surcharge_per_doubling_in_flight);
    ADD(uneven_surcharge);
    ADD(draining_share);
    ADD(last_wave_share);
    ADD(empty_wave_share);
    ADD(imbalance_per_cluster_doubling);
    ADD(cluster_overflow_share);
    ADD(merge_launch_us);
    ADD(merge_step_us);
    ADD(merge_instruction_us);
    ADD(merged_bytes_weight);
    ADD(merged_bytes_weight_if_large);
    ADD(scattered_states_weight);
    ADD(operand_instructions);
    ADD(misaligned_operand_instructions);
    ADD(operand_instructions_per_axis);
    ADD(gathering_instructions);
    ADD(gathering_instructions_per_lane_gap);
    ADD(staged_operand_instructions);
    ADD(general_operand_instructions);
    ADD(misaligned_tile_instructions);
    ADD(tile_overhead_factor);
    ADD(tail_factor);
    ADD(closing_steps_per_state_byte);
    ADD(fold_instructions_per_byte);
    ADD(nested_fold_factor);
    ADD(instructions_per_bank_turn);
    ADD(patch_segment_divisor);
    ADD(rows);
    ADD(tile);
    ADD(staged);
    ADD(transpose);
    ADD(general);
  }

  void add(const std::string& name, TransformTuning& of) {
    ADD(launch_us);
    ADD(overlap);
    ADD(bandwidth_share);
    ADD(stretch_bytes);
    ADD(misaligned_stretch_bytes);
    ADD(segment_bytes);
    ADD(misaligned_segment_bytes);
    ADD(partial_sector_share);
    ADD(cache_share);
    ADD(reread_share);
    ADD(processor_instructions_per_us);
    ADD(thread_instructions);
    ADD(single_access_instructions);
    ADD(slot_access_instructions);
    ADD(irregular_access_instructions);
    ADD(staging_instructions);
    ADD(spared_single_instructions);
    ADD(bank_instructions);
    ADD(shelf_instructions);
    ADD(instructions_per_axis);
    ADD(gathering_instructions);
    ADD(block_start_us);
    ADD(trip_us);
    ADD(instruction_us);
    ADD(exchange_us);
    ADD(barrier_us);
    ADD(cluster_us);
    ADD(sent_word_us);
    ADD(idle_blocks);
    ADD(lone_block_surcharge);
    ADD(last_wave_share);
    ADD(unclustered_share);
    ADD(first_stage_factor);
    ADD(first_stage_us);
    ADD(strip_instructions);
    ADD(track_instructions);
    ADD(track_gathering_instructions);
    ADD(period_trip_us);
    ADD(misaligned_period_bytes);
    ADD(state_share);
    ADD(statistics_us);
    ADD(statistics_ns);
    ADD(rows);
    ADD(narrow_rows);
    ADD(odd_rows);
    ADD(short_rows);
    ADD(columns);
    ADD(general);
    ADD(short_general);
    ADD(map_slots);
    ADD(map_general);
  }

#undef ADD
};

void read_values(const std::string& line, const Constant& constant) {
  std::istringstream words(line);
  words.imbue(std::locale::classic());
  std::string word;
  if (words >> word; word != constant.name)
    refuse("it has '{:.60}' in the place of {}", word, constant.name);
  // Far beyond any fitted value, and small enough that no estimate overflows.
  constexpr double largest = 1e9;
  for (double& value : constant.values) {
    const double least = constant.is_correction ? -largest : 1 / largest;
    if (!(words >> value) || value < least || value > largest) {
      refuse("{} needs {} number(s) from {:g} to {:g}", constant.name, constant.values.size(),
             least, largest);
    }
  }
  if (words >> word) refuse("{} has more than {} number(s)", constant.name, constant.values.size());
}

}  // namespace

std::vector<Constant> constants_of(Calibration& calibration) {
  ConstantList list;
  list.add("plain", calibration.plain);
  list.add("with_operands", calibration.with_operands);
  list.add("transforms", calibration.transforms);
  return std::move(list.constants);
}

std::string text_of(Calibration calibration) {
  std::string text;
  for (const Constant& constant : constants_of(calibration)) {
    text += fmt::format(
        constant.is_correction ? fmt::runtime("{} {:.4f}\n") : fmt::runtime("{} {:.3g}\n"),
        constant.name, fmt::join(constant.values, " "));
  }
  return text;
}

Calibration parse_calibration(std::string_view text) {
  std::istringstream lines{std::string(text)};
  const auto next_line = [&] {
    std::string line;
    while (std::getline(lines, line) && line.starts_with('#')) line.clear();
    return line;
  };
  Calibration calibration{};
  for (const Constant& constant : constants_of(calibration)) read_values(next_line(), constant);
  if (const std::string more = next_line(); !more.empty())
    refuse("it has the unknown line '{:.60}'", more);
  return calibration;
}

const Calibration& built_in_calibration(const DeviceInfo& device) {
  // An H100 has 25 GB/s for each, and an H200 36.
  if (device.gigabytes_per_second > 30.0 * device.processors) {
    static const Calibration h200 = parse_calibration(h200_calibration_text);
    return h200;
  }
  static const Calibration h100 = parse_calibration(h100_calibration_text);
  return h100;
}

}  // namespace dynreduce
