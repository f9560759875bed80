// inspect: each row's terms, and the range of a matrix's values.
#include "backends/portable/rows.hpp"

namespace nearmost::portable {
namespace {

NEARMOST_KERNEL void inspect_rows(const Inspection& inspection, int crew_size) {
  const Crew crew(known(crew_size));
  if (crew.number() >= inspection.rows.count) return;
  with_stored_type(known(inspection.rows.dtype), [&](auto element) {
    using T = decltype(element);
    const T* values = inspection.rows.row<T>(crew.number());
    RowFacts facts;
    RowFacts part;
    for_each_quad(values, inspection.rows.width, crew, [&](int64_t column, const Quad<T>& quad) {
      const Quad<double> centre =
          inspection.centre != nullptr ? load_padded(inspection.centre, column) : Quad<double>{};
#pragma unroll
      for (int i = 0; i < kQuad; ++i) part.add(value_of(quad.values[i]), centre.values[i]);
      if (column / crew.size() % kSumColumns >= kQuad) return;
      facts.join(part);
      part = {};
    });
    facts.join(part);
    facts = {crew.sum(facts.squares), crew.sum(facts.sum), crew.least(facts.least),
             crew.least(facts.smallest), crew.most(facts.largest)};
    if (crew.leads()) inspection.record(crew.number(), values, facts, LowerTo());
  });
}

NEARMOST_KERNEL void count_row_bits(const Inspection& inspection, int crew_size) {
  const Crew crew(known(crew_size));
  const Matrix& rows = inspection.rows;
  if (crew.number() >= rows.count) return;
  int64_t bits = 0;
  for (int64_t column = crew.member(); column < rows.width; column += crew.size())
    bits += count_bits(rows.row<uint8_t>(crew.number())[column]);
  bits = crew.sum(bits);
  if (crew.leads()) inspection.terms[crew.number()] = {1, static_cast<double>(bits)};
}

}  // namespace

void PortableQueue::inspect(const Inspection& inspection) {
  const Matrix& rows = inspection.rows;
  const int crew = crew_for(rows.width);
  launch(is_bit_metric(inspection.metric) ? KERNEL(count_row_bits) : KERNEL(inspect_rows),
         threads_for(rows.count, crew).over(rows.count, rows.width), inspection, crew);
}

}  // namespace nearmost::portable
