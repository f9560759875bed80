// Other libraries' index files, checked.
#pragma once

#include <optional>
#include <vector>

#include "nearmost/metric.hpp"
#include "storage/cursor.hpp"

namespace nearmost {

struct ForeignIndex {
  int64_t count = 0;
  int64_t width = 0;
  int64_t first_row = 0;  ///< where in the file the rows are, as float32
  int64_t row_step = 0;   ///< the bytes from one to the next
  std::optional<Metric> metric{};
  std::optional<double> p{};
  std::optional<std::vector<int64_t>> ids{};
  std::vector<int64_t> deleted{};  ///< rows
  int64_t degree = 0;              ///< 0 if there is no graph
  std::vector<uint32_t> links{};   ///< of its lowest level: [row][degree], padded with kNoRow
};

/// The largest degree that either library writes.
inline constexpr int64_t kLargestForeignDegree = 20000;

/// Each gives nothing if the file does not start as that library's do.
std::optional<ForeignIndex> read_hnswlib(Call& call, const Source& source);
std::optional<ForeignIndex> read_faiss(Call& call, const Source& source);

}  // namespace nearmost
