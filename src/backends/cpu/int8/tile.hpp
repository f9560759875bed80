// The int8 tile, written once: products in registers, which are then tested or stored.
//
// An instruction set `Isa` supplies Vector (of int32 lanes), kVectors and kQueries (the register
// tile), kRowBias, dot(sums, rows, query) and at_least(sums, least), a lane mask. If it has
// widen(sums), then `dot` sums in halves of lanes, and that adds each two.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/int8/kernel.hpp"

namespace nearmost::cpu {

// Declared with 32-bit lanes, accumulators stay in registers; as __m512i, g++ may spill them.
using Int32x4 = std::int32_t __attribute__((vector_size(16)));
using Int32x8 = std::int32_t __attribute__((vector_size(32)));
using Int32x16 = std::int32_t __attribute__((vector_size(64)));

template <class Isa>
class Int8Tile {
  using Vector = Isa::Vector;
  using Stored __attribute__((may_alias)) = Vector;
  static constexpr int kLanes = sizeof(Vector) / kWordBytes;
  static constexpr int kVectors = Isa::kVectors;
  static constexpr int kPanelRows = kVectors * kLanes;
  static constexpr bool kIsChained = requires { &Isa::widen; };

 public:
  static constexpr Int8Kernel kernel() {
    return {.panel_rows = kPanelRows,
            .panel_queries = Isa::kQueries,
            .query_padding = Isa::kQueries,
            .code_padding = kWordBytes,
            .is_chained = kIsChained,
            .row_bias = Isa::kRowBias,
            .run = &run,
            .store_products = &store_products};
  }

  /// Whether any of one query's products with a panel is a hit, as a mask that is not 0.
  __attribute__((always_inline)) static unsigned test(const Vector (&sums)[kVectors],
                                                      std::int32_t least) {
    Vector most = sums[0];
#pragma GCC unroll 8
    for (int v = 1; v < kVectors; ++v) most = most > sums[v] ? most : sums[v];
    return Isa::at_least(most, Vector{} + least);
  }

  /// Writes a hit with no branch, and keeps it if it is one.
  __attribute__((always_inline)) static Hit* emit(const TileTask& task,
                                                  const Vector (&sums)[kVectors], int query,
                                                  int row, Hit* hits) {
    Stored* products = reinterpret_cast<Stored*>(task.products) + (hits - task.hits) * kVectors;
    std::uint64_t lanes = 0;
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v) {
      products[v] = sums[v];
      lanes |= std::uint64_t{Isa::at_least(sums[v], Vector{} + task.least[query])} << v * kLanes;
    }
    *hits = {lanes, static_cast<std::uint32_t>(__builtin_popcountll(lanes)),
             static_cast<std::uint16_t>(query), static_cast<std::uint16_t>(row)};
    return hits + (lanes != 0 ? 1 : 0);
  }

 private:
  static Hit* run(const TileTask& task) {
    Hit* hits = task.hits;
    for (int row = 0; row < task.row_count; row += kPanelRows) {
      for (int query = 0; query < task.query_count; query += Isa::kQueries) {
        hits = run_up_to<Isa::kQueries>(task, row, query, hits);
      }
    }
    return hits;
  }

  template <int Queries>
  static Hit* run_up_to(const TileTask& task, int row, int query, Hit* hits) {
    if constexpr (Queries > 1) {
      if (task.query_count - query < Queries) return run_up_to<Queries - 1>(task, row, query, hits);
    }
    bool is_open = false;
    for (int i = 0; i < Queries; ++i) is_open |= task.least[query + i] != kUnreachable;
    return is_open ? run_panels<Queries>(task, row, query, hits) : hits;
  }

  /// `word_of(i, word)` is where that word of query i is.
  template <int Chain, int Queries, class WordOf>
  __attribute__((always_inline)) static void multiply(const std::int8_t* rows, int words,
                                                      WordOf word_of,
                                                      Vector (&sums)[Queries][kVectors]) {
    std::ptrdiff_t word = 0;
    if constexpr (kIsChained) {
      for (; word + Chain <= words; word += Chain) add_chain<Chain>(rows, word, word_of, sums);
      for (; word < words; ++word) add_chain<1>(rows, word, word_of, sums);
    } else {
      for (; word < words; ++word) add_word(rows, word, word_of, sums);
    }
  }

  template <int Words, int Queries, class WordOf>
  __attribute__((always_inline)) static void add_chain(const std::int8_t* rows,
                                                       std::ptrdiff_t first, WordOf word_of,
                                                       Vector (&sums)[Queries][kVectors]) {
    Vector halves[Queries][kVectors] = {};
#pragma GCC unroll 8
    for (int word = 0; word < Words; ++word) add_word(rows, first + word, word_of, halves);
#pragma GCC unroll 32
    for (int at = 0; at < Queries * kVectors; ++at)
      sums[at / kVectors][at % kVectors] += Isa::widen(halves[at / kVectors][at % kVectors]);
  }

  template <int Queries, class WordOf>
  __attribute__((always_inline)) static void add_word(const std::int8_t* rows, std::ptrdiff_t word,
                                                      WordOf word_of,
                                                      Vector (&sums)[Queries][kVectors]) {
    rows += word * kPanelRows * kWordBytes;
    Vector loaded[kVectors];
#pragma GCC unroll 8
    for (int v = 0; v < kVectors; ++v, rows += sizeof(Vector)) {
      // With one query the loop is bound by memory, and the hardware stops at each page's end.
      if constexpr (Queries <= 2) __builtin_prefetch(rows + kPrefetchBytes);
      loaded[v] = *reinterpret_cast<const Stored*>(rows);
    }
#pragma GCC unroll 16
    for (int i = 0; i < Queries; ++i) {
      std::int32_t codes = 0;
      __builtin_memcpy(&codes, word_of(i, word), kWordBytes);
#pragma GCC unroll 8
      for (int v = 0; v < kVectors; ++v)
        sums[i][v] = Isa::dot(sums[i][v], loaded[v], Vector{} + codes);
    }
  }

  static void store_products(const ProductTask& task) {
    const std::ptrdiff_t stride = task.row_count / kLanes;
    const std::ptrdiff_t bytes = std::ptrdiff_t{task.words} * kWordBytes;
    for (std::ptrdiff_t row = 0; row < task.row_count; row += kPanelRows) {
      for (int query = 0; query < task.query_count; query += Isa::kQueries) {
        const std::int8_t* queries = task.queries + query * bytes;
        Vector sums[Isa::kQueries][kVectors] = {};
        multiply<kProductChain>(
            task.rows + row * bytes, task.words,
            [=](int i, std::ptrdiff_t word) { return queries + i * bytes + word * kWordBytes; },
            sums);
        Stored* products = reinterpret_cast<Stored*>(task.products + row) + query * stride;
#pragma GCC unroll 16
        for (int i = 0; i < Isa::kQueries; ++i) {
#pragma GCC unroll 8
          for (int v = 0; v < kVectors; ++v) products[i * stride + v] = sums[i][v];
        }
      }
    }
  }

  template <int Queries>
  static Hit* run_panels(const TileTask& task, int row, int query, Hit* hits) {
    const std::ptrdiff_t bytes = std::ptrdiff_t{task.words} * kWordBytes;
    const std::int8_t* queries = task.queries + query * bytes;
    Vector sums[Queries][kVectors] = {};
    multiply<kTileChain>(
        task.rows + row * bytes, task.words,
        [=](int i, std::ptrdiff_t word) {
          return queries + (word * Isa::kQueries + i) * kWordBytes;
        },
        sums);

    unsigned any = 0;
#pragma GCC unroll 16
    for (int i = 0; i < Queries; ++i) any |= test(sums[i], task.least[query + i]);
    if (__builtin_expect(any == 0, 1)) return hits;
#pragma GCC unroll 16
    for (int i = 0; i < Queries; ++i) hits = emit(task, sums[i], query + i, row, hits);
    return hits;
  }

  static constexpr int kPrefetchBytes = 4096;
};

}  // namespace nearmost::cpu
