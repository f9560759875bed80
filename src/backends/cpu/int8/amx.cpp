// The int8 tile for Intel's AMX. One instruction multiplies 64 columns of 16 queries, each in one
// piece, by those of 16 rows of a panel.
#include "backends/cpu/int8/avx512_vnni.hpp"

namespace nearmost::cpu {
namespace {

using Isa = Avx512Vnni<2, 1>;
/// The same layout in vector registers, which for very few queries is bound by memory already.
using VectorTile = Int8Tile<Isa>;
constexpr int kMostVectorQueries = 2;

constexpr int kSide = 16;  // a register's lines, and the words of each
constexpr std::ptrdiff_t kLineBytes = std::ptrdiff_t{kSide} * kWordBytes;
constexpr int kPanelRows = 2 * kSide;
constexpr int kBlockQueries = 2 * kSide;

/// While one lasts, this thread has eight whole registers. Releasing them keeps them out of every
/// later context switch.
class Registers {
 public:
  Registers() { _tile_loadconfig(&kLayout); }
  Registers(const Registers&) = delete;
  Registers& operator=(const Registers&) = delete;
  ~Registers() { _tile_release(); }

 private:
  struct alignas(64) Layout {
    std::uint8_t palette[16];
    std::uint16_t line_bytes[16];
    std::uint8_t lines[16];
  };
  static constexpr Layout kLayout{
      {1}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
};

/// Stores the products of a panel with `Queries` queries, `stride` apart by query. Registers 0 to 3
/// sum, 4 and 5 hold queries, and 6 and 7 rows. The queries pass the first-level cache by, so that
/// the panel stays there.
template <int Queries>
void multiply(const std::int8_t* panel, const std::int8_t* queries, std::ptrdiff_t code_bytes,
              std::int32_t* products, std::ptrdiff_t stride) {
  constexpr bool kHasTwo = Queries > kSide;
  _tile_zero(0);
  _tile_zero(1);
  if constexpr (kHasTwo) _tile_zero(2);
  if constexpr (kHasTwo) _tile_zero(3);
  for (std::ptrdiff_t column = 0; column < code_bytes; column += kLineBytes) {
    const std::int8_t* rows = panel + column * kPanelRows;
    _tile_stream_loadd(4, queries + column, code_bytes);
    _tile_loadd(6, rows, 2 * kLineBytes);
    _tile_dpbsud(0, 4, 6);
    _tile_loadd(7, rows + kLineBytes, 2 * kLineBytes);
    _tile_dpbsud(1, 4, 7);
    if constexpr (kHasTwo) {
      _tile_stream_loadd(5, queries + kSide * code_bytes + column, code_bytes);
      _tile_dpbsud(2, 5, 6);
      _tile_dpbsud(3, 5, 7);
    }
  }
  _tile_stored(0, products, stride * kWordBytes);
  _tile_stored(1, products + kSide, stride * kWordBytes);
  if constexpr (kHasTwo) {
    _tile_stored(2, products + kSide * stride, stride * kWordBytes);
    _tile_stored(3, products + kSide * stride + kSide, stride * kWordBytes);
  }
}

void multiply(int query_count, auto... arguments) {
  query_count > kSide ? multiply<kBlockQueries>(arguments...) : multiply<kSide>(arguments...);
}

/// The products of a panel with some queries, until they are tested.
struct Block {
  Int32x16 sums[kBlockQueries][Isa::kVectors];
  int row;
  int query;
  int query_count = 0;

  Hit* test(const TileTask& task, Hit* hits) const {
    for (int i = 0; i < query_count; ++i) {
      if (__builtin_expect(VectorTile::test(sums[i], task.least[query + i]) != 0, 0))
        hits = VectorTile::emit(task, sums[i], query + i, row, hits);
    }
    return hits;
  }
};

/// Asks for the `part`-th of `parts` of the panel after this one.
void prefetch_next(const std::int8_t* panel, std::ptrdiff_t code_bytes, int part, int parts) {
  const std::ptrdiff_t lines = kPanelRows * code_bytes / kLineBytes;
  for (std::ptrdiff_t line = lines * part / parts; line < lines * (part + 1) / parts; ++line)
    __builtin_prefetch(panel + (lines + line) * kLineBytes, 0, 2);
}

/// Each block is tested while the next is multiplied.
Hit* run(const TileTask& task) {
  if (task.query_count <= kMostVectorQueries) return VectorTile::kernel().run(task);
  const Registers registers;
  const std::ptrdiff_t code_bytes = std::ptrdiff_t{task.words} * kWordBytes;
  const int parts = (task.query_count + kBlockQueries - 1) / kBlockQueries;
  Block blocks[2];
  int turn = 0;
  Hit* hits = task.hits;
  for (int row = 0; row < task.row_count; row += kPanelRows) {
    const std::int8_t* panel = task.rows + row * code_bytes;
    for (int part = 0; part < parts; ++part, turn ^= 1) {
      Block& block = blocks[turn];
      block.row = row;
      block.query = part * kBlockQueries;
      block.query_count = part + 1 < parts ? kBlockQueries : task.query_count - block.query;
      prefetch_next(panel, code_bytes, part, parts);
      multiply(block.query_count, panel, task.queries + block.query * code_bytes, code_bytes,
               reinterpret_cast<std::int32_t*>(block.sums), kPanelRows);
      hits = blocks[turn ^ 1].test(task, hits);
    }
  }
  return blocks[turn ^ 1].test(task, hits);
}

void store_products(const ProductTask& task) {
  const Registers registers;
  const std::ptrdiff_t code_bytes = std::ptrdiff_t{task.words} * kWordBytes;
  for (std::ptrdiff_t row = 0; row < task.row_count; row += kPanelRows) {
    for (std::ptrdiff_t query = 0; query < task.query_count; query += kBlockQueries) {
      multiply(static_cast<int>(task.query_count - query), task.rows + row * code_bytes,
               task.queries + query * code_bytes, code_bytes,
               task.products + query * task.row_count + row, task.row_count);
    }
  }
}

}  // namespace

constinit const Int8Kernel kAmx{.panel_rows = kPanelRows,
                                .panel_queries = 1,
                                .query_padding = kSide,
                                .code_padding = kLineBytes,
                                .is_chained = false,
                                .row_bias = Isa::kRowBias,
                                .run = &run,
                                .store_products = &store_products};

}  // namespace nearmost::cpu
