// Arrays that only grow. A longer version shares its memory with the shorter ones while there is
// room, since they never read past their own ends. Only the newest may be lengthened.
#pragma once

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
  int64_t own_bytes() const { return capacity_ * row_bytes(); }

  /// Returns where to write the new rows. The call's device is the shelf's.
  void* lengthen(Call& call, int64_t more);

 private:
  int64_t row_bytes() const { return rows_.matrix.width * size_of(rows_.matrix.dtype); }

  Resident rows_;
  int64_t capacity_ = 0;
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
