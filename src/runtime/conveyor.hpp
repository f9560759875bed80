// Takes rows through a device a piece at a time. Each piece is on its way there, on a thread of its
// own, while the device works on the one before it.
#pragma once

#include <atomic>
#include <functional>
#include <future>

#include "runtime/staging.hpp"

namespace nearmost {

/// Pieces are multiples of this many rows wherever there is room, so that tiles and runs of rows
/// fall as they do in the whole.
inline constexpr int64_t kPieceStep = 256;

/// How many rows a piece may have, if its user needs so many more bytes for each.
int64_t piece_rows(Call& call, const Matrix& rows, DType dtype, int64_t beside_row);

/// Appends the pieces of `whole`.
void cut(const Input& whole, int64_t piece_rows, std::vector<Input>& pieces);

class Conveyor {
 public:
  /// Pieces that are not afar are used where they are.
  Conveyor(Call& call, std::vector<Input> pieces, DType dtype);
  Conveyor(const Conveyor&) = delete;
  Conveyor& operator=(const Conveyor&) = delete;
  ~Conveyor() { is_stopped_ = true; }

  const std::vector<Input>& pieces() const { return pieces_; }

  /// Valid for the work that is queued before the next.
  Matrix bring(std::size_t place);

 private:
  struct Berth {
    Buffer room;
    std::size_t holds = SIZE_MAX;
  };

  Berth& berth_of(std::size_t place) { return berths_[place % berths_.size()]; }
  bool is_there(std::size_t place);
  void await();
  void carry(std::size_t place, const Checkpoint& checkpoint);

  Call& call_;
  std::vector<Input> pieces_;
  DType dtype_;
  std::vector<Berth> berths_;
  std::atomic<bool> is_stopped_ = false;
  std::future<void> arrival_;  ///< last, so that its thread ends before the rest is destroyed
};

/// `visit` gets each piece on the device, and the number of its first row among the `rows`.
using VisitPiece = std::function<void(const Matrix& piece, int64_t first)>;

/// Rows that are not afar are one piece, if `beside_row` more bytes for each of them fit.
void for_each_piece(Call& call, const Input& rows, DType dtype, int64_t beside_row,
                    const VisitPiece& visit);

}  // namespace nearmost
