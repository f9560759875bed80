// encode_nodes and fingerprint: one pass over a graph's rows, with a crew to a row.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void encode_node_rows(const NodeCodes& codes, const Side& side) {
  const int64_t row = thread_number();
  if (row >= side.rows.count) return;
  const double weight = side.terms_of(row).weight;
  bool is_doubtful = weight == 0;
  with_stored_type(known(side.rows.dtype), [&](auto element) {
    using T = decltype(element);
    for_each_quad(
        side.rows.row<T>(row), side.rows.width, Crew(1), [&](int64_t column, const Quad<T>& quad) {
          Quad<int8_t> code;
#pragma unroll
          for (int i = 0; i < kQuad; ++i) {
            const float level = codes.level_of(value_of(quad.values[i]), weight, column + i);
            code.values[i] = static_cast<int8_t>(NodeCodes::code_of(level));
            is_doubtful |= NodeCodes::is_clipped(level);
          }
          *reinterpret_cast<Quad<int8_t>*>(codes.codes + row * codes.bytes() + column) = code;
        });
  });
  codes.doubtful[row] = is_doubtful ? 1 : 0;
}

NEARMOST_KERNEL void fingerprint_rows(const Matrix& rows, bool by_direction, uint64_t* prints,
                                      int crew_size) {
  const Crew crew(known(crew_size));
  if (crew.number() >= rows.count) return;
  with_stored_type(known(rows.dtype), [&](auto element) {
    const auto* row = rows.row<decltype(element)>(crew.number());
    const auto value_at = [&](int64_t column) -> double {
      return column < rows.width ? value_of(row[column]) : 0;
    };
    double peak = 0;
    if (known(by_direction)) {
      for (int64_t column = crew.member(); column < rows.width; column += crew.size())
        peak = larger(peak, fabs(value_at(column)));
      peak = crew.most(peak);
    }
    uint64_t print = 0;
    const int64_t end = round_up(rows.width, kColumnPadding);
    for (int64_t column = crew.member(); column < end; column += crew.size())
      print += fingerprint_part(peak > 0 ? value_at(column) / peak : value_at(column), column);
    print = crew.sum(print);
    if (crew.leads()) prints[crew.number()] = print;
  });
}

}  // namespace

void PortableQueue::encode_nodes(const NodeCodes& codes, const Side& rows) {
  launch(KERNEL(encode_node_rows),
         threads_for(rows.rows.count).over(rows.rows.count, rows.rows.width), codes, rows);
}

void PortableQueue::fingerprint(const Matrix& rows, bool by_direction, uint64_t* prints) {
  const int crew = crew_for(rows.width);
  launch(KERNEL(fingerprint_rows), threads_for(rows.count, crew).over(rows.count, rows.width), rows,
         by_direction, prints, crew);
}

}  // namespace nearmost::portable
