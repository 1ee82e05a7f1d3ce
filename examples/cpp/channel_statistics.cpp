// The mean and variance of each channel of a batch of images, from one read, on the CPU.
#include <array>
#include <cstdio>
#include <dynreduce/dynreduce.hpp>
#include <vector>

int main() try {
  using namespace dynreduce;
  constexpr int images = 8;
  constexpr int channels = 3;
  constexpr int pixels = 32 * 32;

  // Channel c alternates between 0 and 2 (c + 1).
  std::vector<float> batch(images * channels * pixels);
  for (std::size_t i = 0; i < batch.size(); ++i) batch[i] = i % 2 * 2 * (i / pixels % channels + 1);

  const Problem problem{.type = Type::f32,
                        .lengths = {images, channels, 32, 32},
                        .axes = {0, 2, 3},
                        .operations = {{Op::mean}, {Op::var}}};
  std::array<float, channels> means{};
  std::array<float, channels> variances{};
  const std::array outputs{Output{.values = means}, Output{.values = variances}};

  const Engine engine({.backend = Backend::cpu});
  engine.reduce(problem, batch, outputs);

  for (int channel = 0; channel < channels; ++channel) {
    std::printf("channel %d: mean %.3f, variance %.3f\n", channel, means[channel],
                variances[channel]);
  }
} catch (const dynreduce::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
