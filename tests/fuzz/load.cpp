// Loads any bytes as an index, copied and mapped, and uses whatever comes of it.
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstring>
#include <vector>

#include "nearmost/nearmost.hpp"

namespace {

using namespace nearmost;

/// Makes the checksums right, as docs/file-format.md has them, so that damage reaches the code
/// behind them.
void sign(std::string& content) {
  const auto word = [&](std::size_t place) {
    uint64_t value = 0;
    std::memcpy(&value, &content[8 * place], 8);
    return value;
  };
  const auto put_checksum = [&](std::size_t place, std::size_t first, std::size_t bytes) {
    const uint64_t value = XXH3_64bits(&content[first], bytes);
    std::memcpy(&content[8 * place], &value, 8);
  };
  const auto padded = [](uint64_t bytes) { return (bytes + 63) / 64 * 64; };
  if (content.size() < 16 || !content.starts_with("NEARMOST")) return;
  const uint64_t sections = word(1) >> 32U;
  const uint64_t head = padded(24 + 16 * sections);
  if (head > content.size()) return;
  uint64_t offset = head;
  for (uint64_t i = 0; i < sections; ++i) {
    const uint64_t bytes = padded(word(2 + 2 * i));
    if (bytes > content.size() - offset) break;
    put_checksum(3 + 2 * i, offset, bytes);
    offset += bytes;
  }
  put_checksum(head / 8 - 1, 0, head - 8);
}

template <class Step>
void attempt(const Step& step) {
  try {
    step();
  } catch (const FormatError&) {
    // Both are how a bad file should end.
  } catch (const ValueError&) {
  }
}

template <class Kind>
void use(Kind& index) {
  constexpr int64_t kWidest = 4096;  // an empty index may claim any width
  if (index.width() > kWidest) return;
  const std::vector<uint8_t> ones(index.width(), 1);
  const ArrayView row(ones.data(), {1, index.width()});
  const Array ids = index.ids();
  const ArrayView some(ids.data(), DType::int64, {index.size() / 3});
  const int64_t zero = 0;
  const auto group = index.groups() ? std::optional(ArrayView(&zero, {})) : std::nullopt;
  if constexpr (std::is_same_v<Kind, GraphIndex>) {
    attempt([&] { index.search(row, 3, {.ef = 8}); });
    attempt([&] { index.search(std::nullopt, 1, {.ef = 8}); });
  }
  attempt([&] { index.search(row, 3, {.allow = some, .group = group}); });
  attempt([&] { index.within(row, 1); });
  attempt([&] {
    index.remove(ArrayView(ids.data(), DType::int64, {index.size() / 8}));
    index.add(row, {.groups = group});
    from_bytes(index.to_bytes(), {.call = {.device = "cpu"}});
    index.remove(some);
  });
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, std::size_t size) {
  static const int file = memfd_create("index", 0);
  std::string content(data, data + size);
  sign(content);
  if (ftruncate(file, 0) != 0 || pwrite(file, content.data(), size, 0) != std::ssize(content))
    return -1;
  for (const bool mmap : {false, true}) {
    attempt([&] {
      const char* metric = content.starts_with('\0') ? "l2" : "";
      AnyIndex index = load("/proc/self/fd/" + std::to_string(file),
                            {.mmap = mmap, .metric = metric, .call = {.device = "cpu"}});
      std::visit([](auto& each) { use(each); }, index);
    });
  }
  return 0;
}
