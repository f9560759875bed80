// The product job of `assign`: scores every centre on the accumulators, and keeps each row's leads.
//
// The rows being assigned are the product's queries. Four lanes share a row, and each holds its
// scores for 32 centres of a tile: if the least is below the row's bar, they become one lead.
#pragma once

#include "backends/cuda/product.cuh"

namespace nearmost::cuda {

/// A lead that finds no room only lowers the row's floor.
inline constexpr int kMostLeads = 48;

struct alignas(8) FieldEnd {
  int count;
  float floor;
};

/// A stint's rows have *lines*: one after the other, each problem padded to whole tiles.
struct LeadsJob {
  Assignment assignment;
  Stint stint;
  const int8_t* gathered = nullptr;  ///< the codes of listed rows, by line
  Lead* leads = nullptr;             ///< [lead][line]
  FieldEnd* ends = nullptr;          ///< by line

  struct Terms {
    float4 pairs[kTileRows / 2];  ///< of scorings
  };
  struct Room {};

  NEARMOST_SHARED unsigned problem_lines() const { return round_up(stint.count, kTileRows); }
  NEARMOST_SHARED unsigned lines() const { return stint.problems * problem_lines(); }

  __device__ unsigned first_line(const StintBlocks& blocks) const {
    return blocks.nth_problem() * problem_lines() + blocks.offset();
  }

  __device__ Field field(unsigned line) const {
    const FieldEnd end = ends[line];
    return {leads + line, lines(), end.count, end.floor};
  }

  __device__ Operands<Terms> operands(int block_queries) const {
    const StintBlocks blocks{stint, block_queries};
    const int64_t problem = blocks.problem();
    const Points& rows = assignment.rows;
    const Points& centres = assignment.centres;
    const int steps = steps_of(rows.values.width);
    const int64_t left = assignment.end_of(stint, problem) - blocks.first();
    return {assignment.takes_listed
                ? tile_codes(gathered, first_line(blocks) / kTileRows, steps)
                : tile_codes(rows.codes, rows.place(problem, blocks.first()) / kTileRows, steps),
            static_cast<int>(min(left, int64_t{block_queries})),
            tile_codes(centres.codes, centres.place(problem, 0) / kTileRows, steps),
            static_cast<int>(divide_up(centres.live_in(problem), kTileRows)),
            reinterpret_cast<const Terms*>(centres.scorings + centres.place(problem, 0))};
  }

  template <int Stripes>
  class Tester;
};

/// One row's way through the centres, in each of its four lanes. Scores that are not negative order
/// as their bits do, and integers have a minimum of three.
class Pursuit {
 public:
  static constexpr int kLanes = 4;
  static constexpr int kInfinityBits = 0x7F800000;

  /// For a line with no row.
  __device__ Pursuit() : scorer_{0, 0, 0}, bar_(0) {}

  __device__ Pursuit(const PointTerms& terms, int64_t width, float upper)
      : scorer_(Scorer::of(terms, width)), bar_(first_bar(terms, upper)) {}

  __device__ __forceinline__ int score(int product, Scoring centre) const {
    return __float_as_int(scorer_.score(product, centre));
  }

  /// `scores` are the lane's first two in a tile's fragments, which start at centre `first`.
  __device__ __forceinline__ void meet(const int* scores, uint32_t first, Lead* leads,
                                       unsigned stride) {
    const float own = least_of(scores);
    if (!__any_sync(kAllLanes, own < bar_)) {
      floor_ = fminf(floor_, own);
      return;
    }
    lower_bar(over_lanes(own));
    const uint32_t bits = mark(scores);
    const unsigned lane = threadIdx.x % kWarp;
    const unsigned takers = __ballot_sync(kAllLanes, bits != 0) >> (lane / kLanes * kLanes) & 0xFU;
    const int place = count_ + __popc(takers & ((1U << lane % kLanes) - 1));
    count_ += __popc(takers);
    if (bits != 0 && place < kMostLeads) {
      leads[place * stride] = {own, first + lane % kLanes * 2, bits};
    } else {
      floor_ = fminf(floor_, own);
    }
  }

  __device__ FieldEnd end() const { return {min(count_, kMostLeads), over_lanes(floor_)}; }

 private:
  __device__ __forceinline__ static float least_of(const int* scores) {
    int least[2] = {kInfinityBits, kInfinityBits};
#pragma unroll
    for (int i = 0; i < kTileFragments; ++i)
      least[i % 2] =
          __vimin3_s32(least[i % 2], scores[i * kFragmentSums], scores[i * kFragmentSums + 1]);
    return __int_as_float(max(min(least[0], least[1]), 0));
  }

  __device__ __forceinline__ static float over_lanes(float value) {
    value = fminf(value, __shfl_xor_sync(kAllLanes, value, 1));
    return fminf(value, __shfl_xor_sync(kAllLanes, value, 2));
  }

  /// Forgets the earlier leads if none is below the new bar.
  __device__ __forceinline__ void lower_bar(float least) {
    bar_ = fminf(bar_, scorer_.bar_over(least));
    if (least_ >= bar_) {
      floor_ = fminf(floor_, least_);
      count_ = 0;
    }
    least_ = fminf(least_, least);
  }

  /// The scores below the bar, as bits. The others lower the floor: as unsigned integers, negative
  /// margins are above all the rest.
  __device__ __forceinline__ uint32_t mark(const int* scores) {
    uint32_t bits[2] = {0, 0};
    uint32_t nearest[2] = {kInfinityBits, kInfinityBits};
#pragma unroll
    for (int i = kTileFragments - 1; i >= 0; --i) {
      const uint32_t high = __float_as_uint(__int_as_float(scores[i * kFragmentSums + 1]) - bar_);
      const uint32_t low = __float_as_uint(__int_as_float(scores[i * kFragmentSums]) - bar_);
      uint32_t& half = bits[i / (kTileFragments / 2)];
      half = __funnelshift_l(low, __funnelshift_l(high, half, 1), 1);
      nearest[i % 2] = __vimin3_u32(nearest[i % 2], high, low);
    }
    floor_ = fminf(floor_, bar_ + __uint_as_float(min(nearest[0], nearest[1])));
    return bits[1] << 16U | bits[0];
  }

  Scorer scorer_;
  float bar_;
  float least_ = kFloatInfinity;
  float floor_ = kFloatInfinity;
  int count_ = 0;
};

template <int Stripes>
class LeadsJob::Tester {
 public:
  __device__ Tester(const LeadsJob& job, int block_queries, int first, Room& /*room*/) : job_(job) {
    const Assignment& assignment = job.assignment;
    const StintBlocks blocks{job.stint, block_queries};
    const int64_t problem = blocks.problem();
    first += threadIdx.x % kWarp / Pursuit::kLanes;
    line_ = job.first_line(blocks) + first;
#pragma unroll
    for (int i = 0; i < 2 * Stripes; ++i) {
      const int64_t position = blocks.first() + first + i * kHalf;
      if (position >= assignment.end_of(job.stint, problem)) continue;
      const int64_t row = assignment.row_at(problem, position);
      pursuits_[i] = {assignment.rows.terms[assignment.rows.place(problem, row)],
                      assignment.rows.values.width,
                      assignment.gaps[assignment.rows.number(problem, row)].upper};
    }
  }

  __device__ const float4* prepare(int /*stripe*/, const Terms& terms) const {
    return terms.pairs + threadIdx.x % Pursuit::kLanes;
  }

  __device__ __forceinline__ void test(int stripe, int tile, const float4* scorings,
                                       int (&sums)[kTileSums]) {
#pragma unroll
    for (int fragment = 0; fragment < kTileFragments; ++fragment) {
      const float4 pair = scorings[fragment * kFragmentRows / 2];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        int* two = sums + fragment * kFragmentSums + 2 * half;
        two[0] = pursuits_[2 * stripe + half].score(two[0], {pair.x, pair.y});
        two[1] = pursuits_[2 * stripe + half].score(two[1], {pair.z, pair.w});
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int i = 2 * stripe + half;
      pursuits_[i].meet(sums + 2 * half, tile * kTileRows, job_.leads + line_ + i * kHalf,
                        job_.lines());
    }
  }

  __device__ void finish() {
#pragma unroll
    for (int i = 0; i < 2 * Stripes; ++i) {
      const FieldEnd end = pursuits_[i].end();
      if (threadIdx.x % Pursuit::kLanes == 0) job_.ends[line_ + i * kHalf] = end;
    }
  }

 private:
  static constexpr int kHalf = kFragmentQueries / 2;

  const LeadsJob& job_;
  unsigned line_;
  Pursuit pursuits_[2 * Stripes];
};

}  // namespace nearmost::cuda
