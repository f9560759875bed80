// Brings a caller's arrays to a call's device.
#include "runtime/staging.hpp"

#include <algorithm>

#include "core/element.hpp"
#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

// Pieces bound both the scratch and the wait for a checkpoint.
constexpr int64_t kPieceBytes = int64_t{128} << 20;

[[noreturn]] void refuse_conversion(const Input& input, DType dtype, uint64_t row) {
  if (dtype == DType::int64) {
    throw ValueError(
        message(input.matrix.count > 1 ? message("row ", row, " of ") : "", input.name,
                " has an id above 2^63 - 1; pass ones that fit int64, and -1 for padding"));
  }
  throw ValueError(message("row ", row, " of ", input.name,
                           " has an integer beyond 2^53, which float64 cannot hold; convert the "
                           "array to float64 yourself if rounding is acceptable"));
}

/// Converts on the input's own device. With a `mover`, that is not the device of `to`.
void convert_rows(Call& call, const Input& input, DType dtype, Queue& source, Queue* mover,
                  void* to) {
  const Matrix& from = input.matrix;
  const int64_t row_bytes = from.width * size_of(dtype);
  const int64_t piece_bytes = backend_of(input.memory).pool().scratch_bytes(kPieceBytes);
  const int64_t piece_rows = std::min(divide_up(piece_bytes, row_bytes), from.count);
  const Buffer room =
      mover != nullptr ? source.allocate(piece_rows * row_bytes, Use::scratch) : nullptr;
  const bool may_lose = is_integer(from.dtype) && size_of(from.dtype) == 8 && dtype != from.dtype;
  const auto status = may_lose ? Call::make_status(source) : nullptr;
  for (int64_t first = 0; first < from.count; first += piece_rows) {
    const int64_t count = std::min(piece_rows, from.count - first);
    void* target = static_cast<char*>(to) + first * row_bytes;
    source.convert({from,
                    {first, count},
                    room ? room.get() : target,
                    dtype,
                    from.width,
                    status.get(),
                    input.axes});
    const uint64_t bad_row =
        may_lose ? Call::read(source, status.get()).first_bad_converted : Status::kNone;
    if (bad_row != Status::kNone) refuse_conversion(input, dtype, input.first_row + bad_row);
    if (mover != nullptr) move_bytes(call, *mover, target, room.get(), count * row_bytes);
    call.advance(0);
  }
}

}  // namespace

void refuse_non_finite(std::string_view which_row) {
  throw ValueError(message(which_row, " has NaN or infinity; remove the row or replace the value"));
}

void refuse_non_finite(std::string_view name, uint64_t row) {
  refuse_non_finite(message("row ", row, " of ", name));
}

bool is_readable(const Call& call, const Input& input, DType dtype) {
  return input.memory == call.backend().memory() && input.matrix.dtype == dtype &&
         input.has_plain_rows() && !input.matrix.is_afar;
}

Resident borrow(Call& call, const Input& input, DType dtype, Use use) {
  if (is_readable(call, input, dtype)) return {input.matrix, nullptr};
  return copy_of(call, input, dtype, use);
}

Resident copy_of(Call& call, const Input& input, DType dtype, Use use) {
  const Matrix& from = input.matrix;
  const Buffer copy = call.queue().allocate(bytes_of({from.count, from.width}, dtype), use);
  copy_into(call, input, dtype, copy.get());
  return {{copy.get(), dtype, from.count, from.width, from.width}, copy};
}

void copy_into(Call& call, const Input& input, DType dtype, void* to) {
  const Matrix& from = input.matrix;
  const int64_t bytes = bytes_of({from.count, from.width}, dtype);
  if (bytes == 0) return;

  if (!can_copy_between(input.memory, call.backend().memory())) {
    Call host(call, backend_of(Memory::host()));
    const Resident passing = copy_of(host, input, dtype, Use::scratch);
    call.stats().upload_seconds += host.stats().upload_seconds;
    return copy_into(call, {input.name, passing.matrix, Memory::host()}, dtype, to);
  }

  const Stopwatch stopwatch;
  const bool is_here = input.memory == call.backend().memory();
  const std::unique_ptr<Queue> other = is_here ? nullptr : call.open(input.memory);
  Queue& source = is_here ? call.queue() : *other;
  // A GPU's array is read on its own stream, which knows nothing of this call's allocation.
  Queue& mover = input.memory == Memory::host() ? call.queue() : source;
  if (&mover != &call.queue()) call.queue().wait();

  if (from.dtype == dtype && input.is_dense()) {
    move_bytes(call, mover, to, from.data, bytes);
  } else {
    convert_rows(call, input, dtype, source, is_here ? nullptr : &mover, to);
  }
  if (!is_here) call.stats().upload_seconds += stopwatch.seconds();
}

std::vector<int64_t> integers_of(Call& call, std::string_view name, const ArrayView& array) {
  if (array.size() == 0) return {};
  if (!is_integer(array.dtype))
    throw TypeError(message(name, " holds ", name_of(array.dtype), "; pass integers"));
  std::vector<int64_t> values(array.size());
  Call host(call, backend_of(Memory::host()));
  copy_into(host, input_of(name, array), DType::int64, values.data());
  return values;
}

Resident gather(Call& call, const Matrix& rows, const Selection& selection, Use use) {
  if (rows.is_afar) {
    if (selection.listed != nullptr)
      return gather(call, rows, call.download(selection.listed + selection.first, selection.count),
                    use);
    return copy_of(call, input_of(call, "data", rows).slice(selection.first, selection.count),
                   stored_as(rows.dtype), use);
  }
  Buffer copy = call.queue().allocate(bytes_of({selection.count, rows.width}, rows.dtype), use);
  if (selection.count > 0)
    call.queue().convert({rows, selection, copy.get(), rows.dtype, rows.width});
  return {{copy.get(), rows.dtype, selection.count, rows.width, rows.width}, copy};
}

Resident gather(Call& call, const Matrix& rows, const std::vector<int64_t>& numbers, Use use) {
  if (!rows.is_afar)
    return gather(call, rows, Selection{0, std::ssize(numbers), call.upload(numbers).get()}, use);
  const Selection listed{0, std::ssize(numbers), numbers.data()};
  const DType dtype = stored_as(rows.dtype);
  Buffer copy = call.queue().allocate(bytes_of({listed.count, rows.width}, dtype), use);
  const bool is_plain = rows.dtype == dtype && rows.has_plain_rows();
  if (!is_plain || !call.queue().send_listed(copy.get(), rows, listed)) {
    Call host(call, backend_of(Memory::host()));
    Matrix near = rows;
    near.is_afar = false;
    copy_into(call, {"data", gather(host, near, listed).matrix, Memory::host()}, dtype, copy.get());
  }
  return {{copy.get(), dtype, listed.count, rows.width, rows.width}, copy};
}

void move_bytes(Call& call, Queue& mover, void* to, const void* from, int64_t bytes,
                decltype(&Queue::copy) move) {
  for (int64_t done = 0; done < bytes; done += kPieceBytes) {
    (mover.*move)(static_cast<char*>(to) + done, static_cast<const char*>(from) + done,
                  std::min(kPieceBytes, bytes - done));
    call.advance(0);
  }
}

}  // namespace nearmost
