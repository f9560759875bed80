// The container of an index file: a version, and sections that each have a checksum.
#include "storage/archive.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <utility>

namespace nearmost {
namespace {

constexpr std::string_view kMagic = "NEARMOST";
constexpr uint32_t kVersion = 1;
constexpr uint32_t kMostSections = 64;
constexpr int64_t kAlignment = 64;

/// The head is 64-bit words: the magic, the version and the count, two for each section, padding
/// and its own checksum.
int64_t head_words(int64_t sections) { return round_up((3 + 2 * sections) * 8, kAlignment) / 8; }

uint64_t checksum_of(const std::vector<uint64_t>& head) {
  return XXH3_64bits(head.data(), (head.size() - 1) * 8);
}

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void add(const void* piece, int64_t bytes) { XXH3_64bits_update(&state_, piece, bytes); }
  uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

}  // namespace

void write_archive(Sink& sink, int sections,
                   const std::function<void(int, const TakePiece&)>& fill) {
  std::vector<uint64_t> head(head_words(sections));
  std::memcpy(head.data(), kMagic.data(), kMagic.size());
  head[1] = static_cast<uint64_t>(sections) << 32U | kVersion;
  int64_t offset = std::ssize(head) * 8;
  for (int i = 0; i < sections; ++i) {
    const int64_t start = offset;
    Checksum checksum;
    const auto take = [&](const void* piece, int64_t bytes) {
      if (bytes == 0) return;
      checksum.add(piece, bytes);
      sink.write(std::exchange(offset, offset + bytes), piece, bytes);
    };
    fill(i, take);
    head[2 + 2 * i] = offset - start;
    take(std::array<char, kAlignment>{}.data(), round_up(offset, kAlignment) - offset);
    head[3 + 2 * i] = checksum.value();
  }
  head.back() = checksum_of(head);
  sink.write(0, head.data(), std::ssize(head) * 8);
}

bool is_archive(const Source& source) {
  std::string start(std::min(source.size(), std::ssize(kMagic)), '\0');
  source.read(0, start.data(), std::ssize(start));
  return kMagic.starts_with(start);
}

Archive::Archive(const Source& source) : source_(source) {
  std::array<uint32_t, 2> start{};
  source.read(std::ssize(kMagic), start.data(), sizeof start);
  const auto [version, count] = start;
  if (version > kVersion) {
    throw FormatError(message(source.name(), " has format version ", version,
                              ", and this nearmost reads up to version ", kVersion,
                              "; upgrade nearmost to open it, unless it is damaged"));
  }
  if (version == 0 || count > kMostSections)
    source.refuse("its header is not one that nearmost writes");
  std::vector<uint64_t> head(head_words(count));
  int64_t offset = std::ssize(head) * 8;
  source.read(0, head.data(), offset);
  if (head.back() != checksum_of(head)) source.refuse("its header does not match its checksum");
  for (uint32_t i = 0; i < count; ++i) {
    const auto bytes =
        static_cast<int64_t>(std::min<uint64_t>(head[2 + 2 * i], uint64_t{1} << 56U));
    sections_.push_back({bytes, head[3 + 2 * i], offset});
    offset += round_up(bytes, kAlignment);
  }
  if (offset > source.size()) source.refuse_as_short(offset);
  if (offset < source.size())
    source.refuse("it has ", source.size() - offset, " bytes past its end");
}

Section Archive::next(std::string_view name, int64_t bytes) {
  if (next_ == sections_.size() || sections_[next_].bytes != bytes)
    source_.refuse("its section of ", name, " does not have the ", bytes,
                   " bytes that its header says");
  sections_[next_].name = name;
  return sections_[next_++];
}

void Archive::expect_end() const {
  if (next_ < sections_.size()) source_.refuse("it has more sections than its header says");
}

void read_section(const Source& source, const Section& section, bool verifies, void* to,
                  const TakePiece& take) {
  std::vector<char> buffer(to == nullptr ? std::min(section.bytes, kFilePieceBytes) : 0);
  Checksum checksum;
  for (int64_t done = 0; done < section.bytes; done += kFilePieceBytes) {
    const int64_t bytes = std::min(kFilePieceBytes, section.bytes - done);
    char* piece = to != nullptr ? static_cast<char*>(to) + done : buffer.data();
    source.read(section.offset + done, piece, bytes);
    if (verifies) checksum.add(piece, bytes);
    take(piece, bytes);
  }
  std::array<char, kAlignment> padding{};
  const int64_t spare = round_up(section.bytes, kAlignment) - section.bytes;
  source.read(section.offset + section.bytes, padding.data(), spare);
  checksum.add(padding.data(), spare);
  if (verifies && checksum.value() != section.checksum)
    source.refuse("its section of ", section.name, " does not match its checksum");
}

}  // namespace nearmost
