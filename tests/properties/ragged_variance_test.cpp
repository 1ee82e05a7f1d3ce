// Where doubles are quick, a GPU takes a segment's variance from its sum and its sum of squares.
// Nearly all their digits cancel if the elements are nearly equal.
#include <cmath>

#include "host/reference/elements.hpp"
#include "properties/ragged_cases.hpp"
#include "support/placed_trial.hpp"
#include "tooling/device_resources.hpp"

namespace dynreduce::test {
namespace {

class RaggedVariance : public RaggedTest {
 protected:
  static Problem flat(i64 rows, i64 segments) {
    return with_rows(over_segments({.operations = {{.op = Op::var, .correction = 1}}}), rows, 1,
                     segments);
  }
};
DYNREDUCE_RUN_ON(RaggedVariance, 1, 1, 1);

TEST_P(RaggedVariance, OneElementThatDiffersInItsLastDigitIsNotLost) {
  if (!rig().info().quick_doubles) return;
  const std::vector<i64> lengths{2,  3,  9,   15,
                                 16, 33, 700, rig().is_simulated() ? 30'001 : 9'000'001};
  for (const float usual : {0.1F, std::nextafter(2.0F, 0.0F), -3e19F, 7e-12F}) {
    const float other = std::nextafter(usual, 2 * usual);
    std::vector<i64> offsets{0};
    for (const i64 length : lengths) {
      offsets.push_back(offsets.back() + length);
      offsets.push_back(offsets.back() + length);
    }
    const Problem problem = flat(offsets.back(), 2 * std::ssize(lengths));
    Random random(0);
    Trial trial = blank_trial(random, problem);
    const auto set = [&](i64 row, float value) {
      reference::store_real(Type::f32, value, trial.input.data(), trial.input.offsets[row]);
    };
    for (i64 row = 0; row < offsets.back(); ++row) set(row, usual);
    for (i64 i = 0; i < std::ssize(offsets); ++i) set_entry(offsets_in(trial), i, offsets[i]);
    for (std::size_t i = 0; i < lengths.size(); ++i) set(offsets[2 * i] + lengths[i] / 2, other);

    const auto outputs = PlacedTrial(rig().engine(), trial).run(rig().engine().prepare(problem));
    const HostTensor& results = outputs.at(0).values;
    const auto variance = [&](std::size_t segment) {
      return reference::load_real(Type::f32, results.data(), results.offsets[segment]);
    };
    const double gap = double{other} - usual;
    for (std::size_t i = 0; i < lengths.size(); ++i) {
      const auto count = static_cast<double>(lengths[i]);
      const auto truth = static_cast<float>(gap * gap / count);
      EXPECT_FLOAT_EQ(variance(2 * i), truth) << lengths[i] << " times " << usual;
      EXPECT_EQ(variance(2 * i + 1), 0) << lengths[i] << " times " << usual;
    }
  }
}

TEST_P(RaggedVariance, ConstantDataGivesZeroAtAnyLength) {
  if (!rig().is_real_gpu()) return;
  Device& device = device_of(rig().engine());
  const std::vector<i64> offsets{0, 16'000'001, 100'000'000, 350'000'003, 2'000'000'000};
  Problem problem = flat(offsets.back(), 4);
  problem.strides = {0};
  DeviceBuffer positions(device, sizeof(i64) * offsets.size());
  positions.upload(std::as_bytes(std::span(offsets)));
  for (const float constant : {0.1F, 1.9999999F, -7654321.0F}) {
    DeviceBuffer input(device, sizeof constant);
    input.upload(std::as_bytes(std::span(&constant, 1)));
    std::vector<float> variances(4, -1);
    const DeviceBuffer output(device, sizeof(float) * variances.size());
    const DeviceStream stream(device);
    rig().engine().reduce(problem, input.buffer(), {output.buffer()}, stream.get(),
                          std::array{ConstBuffer(positions.buffer())});
    stream.synchronize();
    output.download(std::as_writable_bytes(std::span(variances)));
    EXPECT_EQ(variances, std::vector<float>(4, 0)) << constant;
  }
}

}  // namespace
}  // namespace dynreduce::test
