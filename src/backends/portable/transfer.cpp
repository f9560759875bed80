// Copying and filling. A driver moves only whole words to and from the host, and kernels the rest.
#include <algorithm>

#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

constexpr int64_t kWord = 4;

/// Calls `visit` with a value of the type that has `unit` bytes.
template <class Visit>
void with_unit(int unit, Visit visit) {
  if (unit == 1) return visit(uint8_t{});
  if (unit == kWord) return visit(uint32_t{});
  visit(Quad<uint32_t>{});
}

NEARMOST_KERNEL void copy_units(void* to, const void* from, int64_t count, int unit) {
  if (thread_number() >= count) return;
  with_unit(known(unit), [&](auto element) {
    using T = decltype(element);
    static_cast<T*>(to)[thread_number()] = static_cast<const T*>(from)[thread_number()];
  });
}

NEARMOST_KERNEL void fill_units(void* to, uint32_t word, int64_t count, int unit) {
  const int64_t i = thread_number();
  if (i >= count) return;
  if (known(unit) == 1) static_cast<uint8_t*>(to)[i] = static_cast<uint8_t>(word);
  if (unit == kWord) static_cast<uint32_t*>(to)[i] = word;
  if (unit > kWord) static_cast<Quad<uint32_t>*>(to)[i] = {{word, word, word, word}};
}

/// Calls `move(offset, count, unit)` for the widest units that suit the addresses, and for the
/// rest.
template <class Move>
void in_units(uintptr_t addresses, int64_t bytes, Move move) {
  // For fewer bytes, a second launch takes longer than narrower units do.
  constexpr int64_t kLong = 1 << 16;
  const uintptr_t bits = addresses | (bytes < kLong ? bytes : 0);
  const int unit = bits % 16 == 0 ? 16 : (bits % kWord == 0 ? kWord : 1);
  move(0, bytes / unit, unit);
  move(bytes / unit * unit, bytes % unit, 1);
}

}  // namespace

void PortableQueue::fill(void* to, uint8_t value, int64_t bytes) {
  in_units(reinterpret_cast<uintptr_t>(to), bytes, [&](int64_t offset, int64_t count, int unit) {
    launch(KERNEL(fill_units), threads_for(count), static_cast<char*>(to) + offset,
           value * 0x01010101U, count, unit);
  });
}

void PortableQueue::copy(void* to, const void* from, int64_t bytes) {
  if (bytes == 0) return;
  if (!is_device_address(to)) {
    check_loops();
    return gpu_.read(to, from, bytes);
  }
  const auto address = reinterpret_cast<uintptr_t>(to);
  auto* target = static_cast<char*>(to);
  const auto* source = static_cast<const char*>(from);
  if (is_device_address(from)) {
    return in_units(address | reinterpret_cast<uintptr_t>(from), bytes,
                    [&](int64_t offset, int64_t count, int unit) {
                      launch(KERNEL(copy_units), threads_for(count), target + offset,
                             source + offset, count, unit);
                    });
  }
  const auto write_part_of_word = [&](int64_t offset, int64_t count) {
    if (count == 0) return;
    uint32_t word = 0;
    std::memcpy(&word, source + offset, count);
    const Buffer staged = allocate(kWord, Use::scratch);
    gpu_.write(staged.get(), &word, kWord);
    copy(target + offset, staged.get(), count);
  };
  const int64_t head = std::min<int64_t>(-address % kWord, bytes);
  const int64_t body = (bytes - head) / kWord * kWord;
  write_part_of_word(0, head);
  gpu_.write(target + head, source + head, body);
  write_part_of_word(head + body, bytes - head - body);
}

void PortableQueue::copy_rows(const RowCopy& rows) {
  if (rows.to_pitch == rows.row_bytes) return copy(rows.to, rows.from, rows.rows * rows.row_bytes);
  if (is_device_address(rows.to)) return Queue::copy_rows(rows);
  // Each read waits for the device, so all rows come in one.
  const auto dense = std::make_unique_for_overwrite<char[]>(rows.rows * rows.row_bytes);
  copy(dense.get(), rows.from, rows.rows * rows.row_bytes);
  for (int64_t row = 0; row < rows.rows; ++row) {
    std::memcpy(static_cast<char*>(rows.to) + row * rows.to_pitch, &dense[row * rows.row_bytes],
                rows.row_bytes);
  }
}

}  // namespace nearmost::portable
