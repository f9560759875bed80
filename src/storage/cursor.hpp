// Reads a file's fields in order, and never past its end.
#pragma once

#include <algorithm>
#include <vector>

#include "runtime/call.hpp"
#include "storage/bytes.hpp"

namespace nearmost {

class Cursor {
 public:
  Cursor(Call& call, const Source& source) : call_(call), source_(source) {}

  const Source& source() const { return source_; }
  int64_t offset() const { return offset_; }

  /// Throws unless the file has room for so many items, and so makes their count safe to use.
  int64_t need(uint64_t count, int64_t item_bytes) const {
    if (item_bytes > 0 && count > static_cast<uint64_t>((source_.size() - offset_) / item_bytes))
      source_.refuse("it is cut short, or a count before byte ", offset_, " is wrong");
    return static_cast<int64_t>(count);
  }

  void skip(uint64_t count, int64_t item_bytes = 1) {
    offset_ += need(count, item_bytes) * item_bytes;
  }

  template <class T>
  T take() {
    T value{};
    take(&value, sizeof value);
    return value;
  }

  template <class T>
  std::vector<T> take(uint64_t count) {
    std::vector<T> values(need(count, sizeof(T)));
    take(values.data(), std::ssize(values) * int64_t{sizeof(T)});
    return values;
  }

  void take(void* to, int64_t bytes) {
    need(bytes, 1);
    for (char* place = static_cast<char*>(to); bytes > 0;) {
      if (offset_ >= buffered_from_ + std::ssize(buffer_)) refill();
      const int64_t count = std::min(bytes, buffered_from_ + std::ssize(buffer_) - offset_);
      place = std::copy_n(&buffer_[offset_ - buffered_from_], count, place);
      offset_ += count;
      bytes -= count;
    }
  }

  void expect_end() const {
    if (offset_ < source_.size())
      source_.refuse("it has ", source_.size() - offset_, " bytes past its end");
  }

 private:
  void refill() {
    buffered_from_ = offset_;
    buffer_.resize(std::min(kFilePieceBytes, source_.size() - offset_));
    source_.read(offset_, buffer_.data(), std::ssize(buffer_));
    call_.advance(0);
  }

  Call& call_;
  const Source& source_;
  int64_t offset_ = 0;
  int64_t buffered_from_ = 0;
  std::vector<char> buffer_;
};

}  // namespace nearmost
