// A call's result, and its way from the call's device to where the caller wants it.
#pragma once

#include <optional>

#include "runtime/arrays.hpp"
#include "runtime/call.hpp"

namespace nearmost {

class Output {
 public:
  /// It is `out` if that is given. Else it is made by the caller's allocator, or in `memory`, and
  /// is refused if it is larger than that memory.
  Output(Call& call, const Shape& shape, DType dtype, Memory memory,
         const std::optional<OutputView>& out = std::nullopt);

  /// Dense room for all of it on the call's device.
  void* data();

  /// The same for just these elements of a result that is not `out`. The part before it is sent.
  void* part(int64_t first, int64_t count);

  /// Whether `data()` is the result itself. If not, it can be sent in blocks instead.
  bool is_direct() const {
    return target_.is_dense() && target_.memory == call_.backend().memory();
  }

  /// Sends a dense block of a result of at most two axes, taken as rows of `width` columns.
  void send(const void* block, const Rectangle& place, int64_t width);

  /// Copies a square result's upper triangle to its lower one. It is direct, or was sent.
  void mirror();

  /// Empty if `out` was given.
  Array deliver();

 private:
  void* target_data() const { return const_cast<void*>(target_.matrix.data); }
  Queue& target_queue();
  void send_staged();
  void download(RowCopy copy);
  void scatter(const void* dense, const Input& to);

  Call& call_;
  Array array_;
  Input target_;
  Buffer staged_;
  int64_t staged_offset_ = 0;
  int64_t staged_bytes_ = 0;
  std::unique_ptr<Queue> other_queue_;
};

/// A result that `write` fills in on the host.
Array write_on_host(Call& call, const Shape& shape, DType dtype, Memory memory,
                    const std::function<void(void*)>& write);

Array deliver_integers(Call& call, const std::vector<int64_t>& values, Memory memory);

}  // namespace nearmost
