// Arrays that only grow.
#include "table/shelf.hpp"

#include <algorithm>

#include "runtime/devices.hpp"

namespace nearmost {

void* Shelf::lengthen(Call& call, int64_t more) {
  Matrix& matrix = rows_.matrix;
  const int64_t count = matrix.count;
  if (count + more > capacity_) {
    // Each row is then copied three times on average, and a third of the memory may be idle.
    const int64_t capacity = std::max(count + more, count + count / 2);
    Buffer room =
        call.queue().allocate(bytes_of({capacity, matrix.width}, matrix.dtype), Use::kept);
    copy_into(call, {"data", matrix, call.backend().memory()}, matrix.dtype, room.get());
    matrix = {room.get(), matrix.dtype, count, matrix.width, matrix.width};
    rows_.owner = std::move(room);
    capacity_ = capacity;
  }
  matrix.count += more;
  return static_cast<char*>(rows_.owner.get()) + count * row_bytes();
}

Column::Column(Call& call, const Shelf& on_host) : host_(on_host), device_(on_host) {
  if (call.backend().memory() == Memory::host()) return;
  device_ = {copy_of(call, {"ids", on_host.matrix(), Memory::host()}, DType::int64, Use::kept),
             true};
}

void Column::append(Call& call, std::span<const int64_t> values) {
  if (values.empty()) return;
  const auto write = [&](Call& writer, Shelf& shelf) {
    writer.queue().copy(shelf.lengthen(writer, std::ssize(values)), values.data(),
                        static_cast<int64_t>(values.size_bytes()));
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
