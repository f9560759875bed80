// Some of a problem's rows, which take the steps that a `Scattered` population asks for.
//
// Rows that fit stay on the device between steps, as one `Present` population. Others pass through
// it in pieces at each step.
#pragma once

#include <optional>

#include "cluster/means.hpp"
#include "cluster/present.hpp"
#include "cluster/step.hpp"
#include "runtime/output.hpp"

namespace nearmost {

/// Where a conclusion leaves labels and distances: from this element of each on.
struct RowResults {
  Output& labels;
  Output& distances;
  int64_t first;
};

class ShardRows {
 public:
  /// Its rows' numbers start at `rows.first_row`. `weights` is a column.
  ShardRows(Call& call, const Input& rows, const std::optional<Input>& weights);

  Reply take(const ShardStep& step, const std::optional<RowResults>& results = std::nullopt);

 private:
  /// Rows on the device, and the versions of their labels and sums.
  struct Piece {
    RowSpan place;  ///< within the shard
    std::shared_ptr<int64_t> labels;
    Buffer distances;
    Present rows;
    uint64_t labelled = 0;
    uint64_t tallied = 0;
  };

  using VisitPiece = std::function<void(Piece&)>;

  void survey(const ShardStep& step, Reply& reply);
  void fetch(Reply& reply);
  void tally(const ShardStep& step, Reply& reply);
  void price(const ShardStep& step);
  void draw(const ShardStep& step, Reply& reply);
  void conclude(const ShardStep& step, const std::optional<RowResults>& results, Reply& reply);

  void for_each(const ShardStep& step, const VisitPiece& visit);
  std::unique_ptr<Piece> piece_of(const ShardStep& step, const Matrix& rows, int64_t first);
  Centres centres_of(const PackedRows& packed, const Piece& piece) const;
  void label(Piece& piece, const Labelling& labelling);
  void price(Piece& piece, const ShardStep& step, bool has_earlier_costs);
  void note_totals(Piece& piece, Reply& reply) const;

  Call& call_;
  Input input_;
  Resident rows_;
  Resident weights_;  ///< dense float64 on the host, if there are any
  std::unique_ptr<Piece> held_;
  std::optional<OwnedSums> sums_;

  uint64_t priced_ = 0;  ///< the version of the three below
  Reply totals_;
  std::vector<double> costs_;          ///< empty if all are 1
  std::vector<double> usual_weights_;  ///< scaled; empty if all are 1
};

}  // namespace nearmost
