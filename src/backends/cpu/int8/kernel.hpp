// The interface of an int8 tile kernel. Files built for one instruction set include only this, so
// that no shared inline function is compiled with instructions that a machine may lack.
#pragma once

#include <cstdint>

namespace nearmost::cpu {

/// Codes are stored in *panels* of a few rows: word 0 of each row, then word 1 of each, and so on.
/// A word is four codes, so one vector holds the same four columns of several rows.
inline constexpr int kWordBytes = 4;
/// No product, with or without its bias, reaches this.
inline constexpr std::int32_t kUnreachable = INT32_MAX;

/// A *chained* kernel adds up each half of a word, over a few words, in 16 bits. With rows of up to
/// 255 those hold the sum if the query's positive codes among them total at most 128, and its
/// negative ones too. Longer chains are quicker, and leave the queries coarser.
inline constexpr int kTileChain = 4;
inline constexpr int kProductChain = 2;

/// The unit in which kernels' arrays are aligned.
struct alignas(64) CacheLine {
  std::int8_t bytes[64];
};

/// A query and a panel of which some rows pass.
struct Hit {
  std::uint64_t lanes;  ///< a bit for each that does
  std::uint32_t count;  ///< of those bits
  std::uint16_t query;
  std::uint16_t row;  ///< the panel's first
};

struct TileTask {
  const std::int8_t* rows;  ///< aligned to a cache line
  int row_count;            ///< whole panels
  const std::int8_t* queries;
  int query_count;
  int words;
  const std::int32_t* least;  ///< by query: the least biased product that is a hit
  Hit* hits;                  ///< room for every query and panel
  std::int32_t* products;     ///< [hit][panel's row], with the bias; aligned to a cache line
};

/// All products of some panels with codes that are each in one piece, one after another.
struct ProductTask {
  const std::int8_t* rows;  ///< aligned to a cache line
  int row_count;            ///< whole panels
  const std::int8_t* queries;
  int query_count;  ///< a multiple of the kernel's padding
  int words;
  std::int32_t* products;  ///< [query][row], with the bias; aligned to a cache line
};

struct Int8Kernel {
  int panel_rows;
  int panel_queries;
  int query_padding;  ///< it may read the codes of queries up to a multiple of this
  int code_padding;   ///< a code is filled up with zeros to a multiple of this many bytes
  bool is_chained;
  int row_bias;  ///< 128 where the instruction takes one side unsigned, else 0
  /// Returns the end of the hits.
  Hit* (*run)(const TileTask& task);
  void (*store_products)(const ProductTask& task);
};

extern const Int8Kernel kAmx;
extern const Int8Kernel kAvx512Vnni;
extern const Int8Kernel kAvxVnni;
extern const Int8Kernel kAvx2;
extern const Int8Kernel kNeonDot;
extern const Int8Kernel kNeon;
extern const Int8Kernel kPortable;

}  // namespace nearmost::cpu
