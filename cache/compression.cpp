#include "cache/compression.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "cache/trouble.hpp"

#if DYNREDUCE_HAS_ZSTD
#include <zdict.h>
#include <zstd.h>
#endif

namespace dynreduce::cache {

bool is_compressed(std::span<const std::byte> binary) {
  constexpr std::array magic{std::byte{0x28}, std::byte{0xb5}, std::byte{0x2f}, std::byte{0xfd}};
  return binary.size() >= magic.size() && std::ranges::equal(binary.first(magic.size()), magic);
}

#if DYNREDUCE_HAS_ZSTD

Bytes dictionary_for(std::span<const Bytes* const> binaries) {
  // Every lookup reads the dictionary, and training takes a second for each 10 MB.
  constexpr std::size_t most_bytes = 512 << 10;
  constexpr std::size_t most_samples = 1000;
  Bytes samples;
  std::vector<std::size_t> sizes;
  for (std::size_t i = 0; i < binaries.size(); i += 1 + binaries.size() / most_samples) {
    samples.insert(samples.end(), binaries[i]->begin(), binaries[i]->end());
    sizes.push_back(binaries[i]->size());
  }
  Bytes dictionary(std::min(most_bytes, samples.size() / 16));
  const std::size_t size = ZDICT_trainFromBuffer(dictionary.data(), dictionary.size(),
                                                 samples.data(), sizes.data(), sizes.size());
  dictionary.resize(ZDICT_isError(size) != 0 ? 0 : size);
  return dictionary;
}

std::vector<Bytes> compressed(std::span<const Bytes* const> binaries, const Bytes& dictionary) {
  constexpr int level = 19;
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  const auto checked_size = [](std::size_t result) {
    if (ZSTD_isError(result) != 0) throw Trouble(Trouble::Kind::failed, ZSTD_getErrorName(result));
    return result;
  };
  if (!context) throw std::bad_alloc();
  checked_size(ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level));
  checked_size(ZSTD_CCtx_loadDictionary(context.get(), dictionary.data(), dictionary.size()));
  std::vector<Bytes> frames;
  for (const Bytes* const binary : binaries) {
    Bytes frame(ZSTD_compressBound(binary->size()));
    const std::size_t size = checked_size(
        ZSTD_compress2(context.get(), frame.data(), frame.size(), binary->data(), binary->size()));
    frames.emplace_back(frame.data(), frame.data() + size);
  }
  return frames;
}

Bytes decompressed(const Bytes& frame, const Bytes& dictionary) {
  // Far above any kernel, and below the values that stand for an unknown size.
  constexpr std::size_t most_bytes = 1 << 28;
  const std::size_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > most_bytes) return {};
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  Bytes binary(size);
  const std::size_t written =
      ZSTD_decompress_usingDict(context.get(), binary.data(), size, frame.data(), frame.size(),
                                dictionary.data(), dictionary.size());
  return written == size ? binary : Bytes();
}

#else

[[noreturn]] static void refuse_compression() {
  throw Trouble(Trouble::Kind::refused,
                "compressed binaries need Zstandard, and this dynreduce was built without it");
}

Bytes dictionary_for(std::span<const Bytes* const> /*binaries*/) { refuse_compression(); }

std::vector<Bytes> compressed(std::span<const Bytes* const> /*binaries*/,
                              const Bytes& /*dictionary*/) {
  refuse_compression();
}

Bytes decompressed(const Bytes& /*frame*/, const Bytes& /*dictionary*/) { refuse_compression(); }

#endif

}  // namespace dynreduce::cache
