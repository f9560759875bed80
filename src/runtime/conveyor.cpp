// Takes rows through a device a piece at a time.
#include "runtime/conveyor.hpp"

#include <algorithm>

#include "backends/thread_pool.hpp"
#include "runtime/devices.hpp"

namespace nearmost {
namespace {

// More pieces leave less of the work with no copy beside it, and each has fixed costs of its own.
constexpr int64_t kUsualPieces = 16;
constexpr int64_t kSmallPiece = int64_t{128} << 20;
constexpr int64_t kLargePiece = int64_t{1} << 30;
// Of the device's room. The rest is for the scratch of whatever works on the pieces.
constexpr double kRoomShare = 0.4;
// A stop is noticed between loads of this size.
constexpr int64_t kLoadBytes = int64_t{64} << 20;
constexpr auto kPatience = std::chrono::milliseconds(20);

struct Stopped : std::exception {};

}  // namespace

int64_t piece_rows(Call& call, const Matrix& rows, DType dtype, int64_t beside_row) {
  const int64_t row_bytes = rows.width * size_of(dtype);
  const int64_t usual = std::clamp(rows.count * row_bytes / kUsualPieces, kSmallPiece, kLargePiece);
  const auto room = static_cast<int64_t>(kRoomShare * static_cast<double>(call.claim_room()));
  const int64_t most =
      std::min(usual / row_bytes, room / ((rows.is_afar ? 2 * row_bytes : 1) + beside_row));
  return most < kPieceStep ? std::max<int64_t>(most, 1) : most / kPieceStep * kPieceStep;
}

void cut(const Input& whole, int64_t piece_rows, std::vector<Input>& pieces) {
  for (int64_t first = 0; first < whole.matrix.count; first += piece_rows)
    pieces.push_back(whole.slice(first, std::min(piece_rows, whole.matrix.count - first)));
}

Conveyor::Conveyor(Call& call, std::vector<Input> pieces, DType dtype)
    : call_(call), pieces_(std::move(pieces)), dtype_(dtype) {
  int64_t bytes = 0;
  for (const Input& piece : pieces_) {
    const Matrix& rows = piece.matrix;
    if (rows.is_afar) bytes = std::max(bytes, bytes_of({rows.count, rows.width}, dtype));
  }
  // Where there is ample room, every piece stays, in case it is asked for again.
  const bool keeps_all = call.fits(2 * bytes * std::ssize(pieces_));
  berths_.resize(keeps_all ? pieces_.size() : std::min<std::size_t>(pieces_.size(), 2));
  for (Berth& berth : berths_)
    berth.room = bytes > 0 ? call.queue().allocate(bytes, Use::scratch) : nullptr;
}

bool Conveyor::is_there(std::size_t place) {
  return place == pieces_.size() || !pieces_[place].matrix.is_afar ||
         berth_of(place).holds == place;
}

Matrix Conveyor::bring(std::size_t place) {
  const Matrix& rows = pieces_[place].matrix;
  const Stopwatch since_asked;
  await();
  double waited = since_asked.seconds();
  // Work on the piece before this one may still be reading the berth that is filled next.
  if (!is_there(place) || !is_there(place + 1)) call_.queue().wait();
  if (!is_there(place)) {
    const Stopwatch carrying;
    carry(place, [this] { call_.advance(0); });
    waited += carrying.seconds();
  }
  call_.stats().upload_seconds += waited;
  if (!is_there(place + 1)) {
    arrival_ = std::async(std::launch::async, [this, place, threads = thread_limit()] {
      thread_limit() = threads;
      carry(place + 1, [this] {
        if (is_stopped_) throw Stopped();
      });
    });
  }
  if (!rows.is_afar) return rows;
  return {berth_of(place).room.get(), dtype_, rows.count, rows.width, rows.width};
}

void Conveyor::await() {
  if (!arrival_.valid()) return;
  while (arrival_.wait_for(kPatience) != std::future_status::ready) call_.advance(0);
  arrival_.get();
}

void Conveyor::carry(std::size_t place, const Checkpoint& checkpoint) {
  const CallOptions options{.stream = call_.options().stream,
                            .progress = [&](int64_t /*done*/, int64_t /*total*/) { checkpoint(); }};
  Call host(backend_of(Memory::host()), options, 0);
  const bool is_host = call_.backend().memory() == Memory::host();
  const std::unique_ptr<Queue> mover = call_.backend().open(options.stream, checkpoint);
  const Input& piece = pieces_[place];
  const int64_t row_bytes = piece.matrix.width * size_of(dtype_);
  const bool is_dense = piece.is_dense() && piece.matrix.dtype == dtype_;
  std::vector<Input> loads;
  cut(piece,
      divide_up(std::min(kLoadBytes, is_dense ? kLoadBytes : host.scratch_bytes()), row_bytes),
      loads);

  Berth& berth = berth_of(place);
  berth.holds = SIZE_MAX;
  char* to = static_cast<char*>(berth.room.get());
  for (Input& load : loads) {
    checkpoint();
    load.matrix.is_afar = false;
    const int64_t bytes = load.matrix.count * row_bytes;
    if (is_host) {
      copy_into(host, load, dtype_, to);
    } else {
      const Resident dense =
          is_dense ? Resident{load.matrix, nullptr} : copy_of(host, load, dtype_, Use::scratch);
      mover->send(to, dense.matrix.data, bytes);
    }
    to += bytes;
  }
  berth.holds = place;
}

void for_each_piece(Call& call, const Input& rows, DType dtype, int64_t beside_row,
                    const VisitPiece& visit) {
  if (!rows.matrix.is_afar && call.fits(rows.matrix.count * beside_row))
    return visit(rows.matrix, 0);
  std::vector<Input> pieces;
  cut(rows, piece_rows(call, rows.matrix, dtype, beside_row), pieces);
  Conveyor conveyor(call, std::move(pieces), dtype);
  for (std::size_t place = 0; place < conveyor.pieces().size(); ++place) {
    visit(conveyor.bring(place), conveyor.pieces()[place].first_row - rows.first_row);
    call.advance(0);
  }
}

}  // namespace nearmost
