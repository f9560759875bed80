// Rows for which a device has no room: where they are kept, and who reads them there.
#pragma once

#include "runtime/devices.hpp"
#include "runtime/staging.hpp"

namespace nearmost {

/// Runs `work` with a call whose kernels can read the rows, and with the rows as it sees them.
template <class Work>
auto at_rows(Call& call, Matrix rows, const Work& work) {
  if (!rows.is_afar) return work(call, rows);
  Call host(call, backend_of(Memory::host()));
  rows.is_afar = false;
  return work(host, rows);
}

/// As `borrow`, but host rows are left afar if a copy would not fit with so much more for each row.
Resident reach(Call& call, const Input& input, DType dtype, int64_t beside_row);

/// Room for dense rows of this shape and type, with so much more for each on the device. It is on
/// the device if all fits there, else in the host's memory, and failing that in a mapped temporary
/// file.
Resident room_for_rows(Call& call, const Matrix& shape, int64_t beside_row, Use use);

/// As `copy_of` and `gather`, to wherever `room_for_rows` finds room.
Resident copy_anywhere(Call& call, const Input& input, DType dtype, int64_t beside_row, Use use);
Resident gather_anywhere(Call& call, const Matrix& rows, const std::vector<int64_t>& numbers,
                         int64_t beside_row, Use use);

}  // namespace nearmost
