// Arrays that only grow. A longer version shares its memory with the shorter ones while there is
// room, since they never read past their own ends. Only the newest may be lengthened.
#pragma once

#include <unistd.h>

#include <span>

#include "runtime/staging.hpp"

namespace nearmost {

class Shelf {
 public:
  Shelf() = default;
  /// Rows that it does not own, such as a mapped file's, are copied before any is added.
  Shelf(Resident rows, bool is_own)
      : rows_(std::move(rows)), capacity_(is_own ? rows_.matrix.count : 0) {}

  const Matrix& matrix() const { return rows_.matrix; }
  /// On the device.
  int64_t own_bytes() const { return matrix().is_afar ? 0 : capacity_ * row_bytes(); }

  /// Returns the new rows, to be written. The call's device is the shelf's. Given `beside_row`, all
  /// rows may move to wherever `room_for_rows` finds room.
  Matrix lengthen(Call& call, int64_t more, std::optional<int64_t> beside_row = std::nullopt);

 private:
  int64_t row_bytes() const { return rows_.matrix.width * size_of(rows_.matrix.dtype); }

  Resident rows_;
  int64_t capacity_ = 0;
  pid_t process_ = getpid();  ///< a forked child shares the spare room of a temporary file
};

/// An integer for each row, on the host and on a device.
class Column {
 public:
  Column() = default;
  /// `on_host` is a column of int64.
  Column(Call& call, const Shelf& on_host);

  const int64_t* on_host() const { return host_.matrix().row<int64_t>(0); }
  const int64_t* on_device() const { return device_.matrix().row<int64_t>(0); }
  int64_t own_bytes() const { return device_.own_bytes(); }

  void append(Call& call, std::span<const int64_t> values);

 private:
  Shelf host_{{{nullptr, DType::int64, 0, 1, 1}, nullptr}, false};
  Shelf device_ = host_;
};

}  // namespace nearmost
