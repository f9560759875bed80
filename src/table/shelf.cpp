// Arrays that only grow.
#include "table/shelf.hpp"

#include <algorithm>

#include "runtime/afar.hpp"

namespace nearmost {

Matrix Shelf::lengthen(Call& call, int64_t more, std::optional<int64_t> beside_row) {
  Matrix& matrix = rows_.matrix;
  const int64_t count = matrix.count;
  if (count + more > capacity_ || process_ != getpid()) {
    // Each row is then copied three times on average, and a third of the memory may be idle.
    const int64_t capacity = std::max(count + more, count + count / 2);
    Resident room{{nullptr, matrix.dtype, capacity, matrix.width, matrix.width}, nullptr};
    if (beside_row) {
      room = room_for_rows(call, room.matrix, *beside_row, Use::kept);
    } else {
      room.owner = call.queue().allocate(capacity * row_bytes(), Use::kept);
      room.matrix.data = room.owner.get();
    }
    at_rows(call, room.matrix, [&](Call& writer, const Matrix& /*rows*/) {
      copy_into(writer, input_of(call, "data", matrix), matrix.dtype, room.owner.get());
    });
    rows_ = std::move(room);
    capacity_ = capacity;
    process_ = getpid();
  }
  matrix.count = count + more;
  return matrix.slice(count, more);
}

Column::Column(Call& call, const Shelf& on_host) : host_(on_host), device_(on_host) {
  if (call.backend().memory() == Memory::host()) return;
  device_ = {copy_of(call, {"ids", on_host.matrix(), Memory::host()}, DType::int64, Use::kept),
             true};
}

void Column::append(Call& call, std::span<const int64_t> values) {
  if (values.empty()) return;
  const auto write = [&](Call& writer, Shelf& shelf) {
    writer.queue().copy(const_cast<void*>(shelf.lengthen(writer, std::ssize(values)).data),
                        values.data(), static_cast<int64_t>(values.size_bytes()));
  };
  write(call, device_);
  if (call.backend().memory() == Memory::host()) {
    host_ = device_;
    return;
  }
  Call host(call, backend_of(Memory::host()));
  write(host, host_);
}

}  // namespace nearmost
