// A call's result, and its way from the call's device to where the caller wants it.
#include "runtime/output.hpp"

#include <algorithm>
#include <format>

#include "core/message.hpp"
#include "nearmost/error.hpp"
#include "runtime/devices.hpp"
#include "runtime/staging.hpp"

namespace nearmost {
namespace {

void check_out(const OutputView& out, const Shape& shape, DType dtype) {
  if (out.shape != shape) {
    throw ValueError(message("out has shape ", describe(out.shape), " but the result has shape ",
                             describe(shape), "; they must be equal"));
  }
  if (out.dtype != dtype) {
    throw TypeError(message("out holds ", name_of(out.dtype), " but the result is ", name_of(dtype),
                            "; pass an array of that type"));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && out.strides[axis] == 0 && out.size() > 0) {
      throw ValueError(
          "out repeats its elements along an axis; pass an array that is not broadcast");
    }
  }
}

void check_fits(const Shape& shape, DType dtype, Memory memory) {
  constexpr int64_t kAlwaysFits = int64_t{1} << 26;
  const int64_t bytes = bytes_of(shape, dtype);
  if (bytes <= kAlwaysFits) return;
  const Backend& backend = backend_of(memory);
  const int64_t total = backend.traits().total_bytes;
  if (bytes <= total) return;
  throw ValueError(std::format(
      "a {} result of shape {} takes {:.1f} GB, and {} has {:.1f} GB; ask for it in pieces, or "
      "where the call takes out=, pass a memory map",
      name_of(dtype), describe(shape), static_cast<double>(bytes) / 1e9, backend.name(),
      static_cast<double>(total) / 1e9));
}

Array make_array(Call& call, const Shape& shape, DType dtype, Memory memory) {
  check_fits(shape, dtype, memory);
  if (!call.options().allocate)
    return {call.open(memory)->allocate(bytes_of(shape, dtype), Use::kept), dtype, shape, memory};
  Array array = call.options().allocate(shape, dtype);
  if (array.shape() != shape || array.dtype() != dtype) {
    throw ValueError(message("allocate was asked for ", name_of(dtype), " ", describe(shape),
                             " and gave ", name_of(array.dtype()), " ", describe(array.shape())));
  }
  return array;
}

}  // namespace

Output::Output(Call& call, const Shape& shape, DType dtype, Memory memory,
               const std::optional<OutputView>& out)
    : call_(call), array_(out ? Array() : make_array(call, shape, dtype, memory)) {
  if (out) check_out(*out, shape, dtype);
  target_ = out ? input_of("out", *out) : input_of("the result", array_.view());
}

void* Output::data() {
  return staged_ ? staged_.get() : part(0, target_.matrix.count * target_.matrix.width);
}

void* Output::part(int64_t first, int64_t count) {
  const int64_t size = size_of(target_.matrix.dtype);
  if (is_direct()) return static_cast<char*>(target_data()) + first * size;
  send_staged();
  staged_offset_ = first * size;
  staged_bytes_ = count * size;
  staged_ = call_.queue().allocate(staged_bytes_, Use::scratch);
  return staged_.get();
}

void Output::send_staged() {
  const Buffer staged = std::move(staged_);
  if (staged && target_.is_dense())
    download(
        {static_cast<char*>(target_data()) + staged_offset_, 0, staged.get(), staged_bytes_, 1});
  if (staged && !target_.is_dense()) scatter(staged.get(), target_);
}

Queue& Output::target_queue() {
  if (target_.memory == call_.backend().memory()) return call_.queue();
  if (!other_queue_) other_queue_ = call_.open(target_.memory);
  return *other_queue_;
}

/// A GPU's array is written on its own stream.
void Output::download(RowCopy copy) {
  call_.queue().wait();
  const Stopwatch stopwatch;
  Queue& mover = target_.memory == Memory::host() ? call_.queue() : target_queue();
  Buffer passing;
  if (!can_copy_between(target_.memory, call_.backend().memory())) {
    passing = call_.open(Memory::host())->allocate(copy.rows * copy.row_bytes, Use::kept);
    move_bytes(call_, call_.queue(), passing.get(), copy.from, copy.rows * copy.row_bytes);
    copy.from = passing.get();
  }
  if (copy.rows == 1) {
    move_bytes(call_, mover, copy.to, copy.from, copy.row_bytes);
  } else {
    mover.copy_rows(copy);
  }
  call_.stats().download_seconds += stopwatch.seconds();
}

void Output::scatter(const void* dense, const Input& to) {
  const Buffer there = to.memory == call_.backend().memory()
                           ? nullptr
                           : target_queue().allocate(to.bytes(), Use::scratch);
  if (there) download({there.get(), 0, dense, to.bytes(), 1});
  target_queue().scatter({there ? there.get() : dense, to.matrix, to.axes});
}

void Output::send(const void* block, const Rectangle& place, int64_t width) {
  Matrix whole = target_.matrix;
  if (whole.width != width)
    whole = {whole.data, whole.dtype, whole.width, 1, whole.column_stride};  // a column
  const Matrix part = whole.slice(place.row, place.rows).slice_columns(place.column, place.columns);
  if (!target_.is_dense()) return scatter(block, {target_.name, part, target_.memory});
  const int64_t size = size_of(part.dtype);
  download({const_cast<void*>(part.data), width * size, block, place.columns * size, place.rows});
}

void Output::mirror() { target_queue().mirror(target_.matrix); }

Array Output::deliver() {
  send_staged();
  if (other_queue_) other_queue_->wait();
  return array_;
}

Array write_on_host(Call& call, const Shape& shape, DType dtype, Memory memory,
                    const std::function<void(void*)>& write) {
  Call host(call, backend_of(Memory::host()));
  Output output(host, shape, dtype, memory);
  write(output.data());
  return output.deliver();
}

Array deliver_integers(Call& call, const std::vector<int64_t>& values, Memory memory) {
  return write_on_host(call, {std::ssize(values)}, DType::int64, memory,
                       [&](void* to) { std::ranges::copy(values, static_cast<int64_t*>(to)); });
}

}  // namespace nearmost
