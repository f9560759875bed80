// Rows for which a device has no room.
#include "runtime/afar.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "core/element.hpp"

namespace nearmost {
namespace {

/// The file has no name, so nothing is left of it however the process ends.
Buffer map_temporary_file(int64_t bytes) {
  const std::filesystem::path folder = std::filesystem::temp_directory_path();
  std::string name = folder / "nearmost-XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  int error = file < 0 ? errno : 0;
  void* data = MAP_FAILED;
  if (file >= 0) {
    unlink(name.c_str());
    // A full disk must show now: writing to the map would raise a signal.
    error = posix_fallocate(file, 0, bytes);
    if (error == 0) data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (error == 0 && data == MAP_FAILED) error = errno;
    close(file);
  }
  if (error != 0) {
    throw std::filesystem::filesystem_error(
        "keeping rows that do not fit in memory (TMPDIR names the folder)", folder,
        {error, std::generic_category()});
  }
  return {data, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

Resident reach(Call& call, const Input& input, DType dtype, int64_t beside_row) {
  Matrix rows = input.matrix;
  rows.is_afar = input.memory == Memory::host() && input.axes.count == 0 &&
                 !is_readable(call, input, dtype) &&
                 !call.fits(rows.count * (rows.width * size_of(dtype) + beside_row));
  return rows.is_afar ? Resident{rows, nullptr} : borrow(call, input, dtype, Use::scratch);
}

Resident room_for_rows(Call& call, const Matrix& shape, int64_t beside_row, Use use) {
  const int64_t bytes = bytes_of({shape.count, shape.width}, shape.dtype);
  Matrix rows{nullptr, shape.dtype, shape.count, shape.width, shape.width};
  Buffer memory;
  if (call.fits(bytes + shape.count * beside_row)) {
    memory = call.queue().allocate(bytes, use);
  } else {
    rows.is_afar = call.backend().memory() != Memory::host();
    const Call host(call, backend_of(Memory::host()));
    const bool is_in_memory = rows.is_afar && host.fits(bytes);
    memory = is_in_memory ? host.queue().allocate(bytes, Use::kept) : map_temporary_file(bytes);
    if (is_in_memory && use == Use::kept) memory = call.backend().pin(std::move(memory), bytes);
  }
  rows.data = memory.get();
  return {rows, memory};
}

Resident copy_anywhere(Call& call, const Input& input, DType dtype, int64_t beside_row, Use use) {
  const Matrix& from = input.matrix;
  Resident copy = room_for_rows(call, {nullptr, dtype, from.count, from.width}, beside_row, use);
  at_rows(call, copy.matrix, [&](Call& writer, const Matrix& /*rows*/) {
    copy_into(writer, input, dtype, copy.owner.get());
  });
  return copy;
}

Resident gather_anywhere(Call& call, const Matrix& rows, const std::vector<int64_t>& numbers,
                         int64_t beside_row, Use use) {
  const int64_t count = std::ssize(numbers);
  const DType dtype = stored_as(rows.dtype);
  Resident all = room_for_rows(call, {nullptr, dtype, count, rows.width}, beside_row, use);
  at_rows(call, rows, [&](Call& reader, const Matrix& from) {
    const bool is_direct = reader.backend().memory() == input_of(call, "data", all.matrix).memory;
    const int64_t row_bytes = rows.width * size_of(dtype);
    const int64_t step =
        divide_up(reader.scratch_bytes(), (is_direct ? 0 : row_bytes) + int64_t{sizeof(int64_t)});
    for (int64_t first = 0; first < count; first += step) {
      const std::vector<int64_t> some(&numbers[first],
                                      &numbers[first] + std::min(step, count - first));
      void* to = const_cast<void*>(all.matrix.slice(first, 0).data);
      if (is_direct) {
        reader.queue().convert(
            {from, {0, std::ssize(some), reader.upload(some).get()}, to, dtype, rows.width});
      } else {
        // The host's queue cannot reach the device, whichever way the rows go.
        const Resident gathered = gather(reader, from, some);
        const Resident stored =
            borrow(reader, input_of(reader, "data", gathered.matrix), dtype, Use::scratch);
        move_bytes(call, call.queue(), to, stored.matrix.data, std::ssize(some) * row_bytes);
      }
    }
  });
  return all;
}

}  // namespace nearmost
