// The product job of `assign`: scores every centre on the accumulators, and keeps each row's leads.
//
// The rows being assigned are the product's queries. Four lanes share a row, and each holds its
// scores for 32 centres of a tile: if the least is below the row's bar, they become one lead.
// Few lanes have one at a time, so it waits in shared memory until each lane can mark one.
#pragma once

#include "backends/cuda/product.cuh"

namespace nearmost::cuda {

/// A lead that finds no room only lowers the row's floor.
inline constexpr int kMostLeads = 44;

struct alignas(8) FieldEnd {
  int count;
  float floor;
};

/// A lead whose bits are not yet marked. Its size keeps neighbours in different banks.
struct WaitingLead {
  int4 scores[kTileFragments / 2];
  float least;
  uint32_t first;
  float bar;
  uint32_t place;  ///< among the job's leads
};

/// A stint's rows have *lines*: one after the other, each problem padded to whole tiles.
struct LeadsJob {
  Assignment assignment;
  Stint stint;
  unsigned lines = 0;
  const int8_t* gathered = nullptr;  ///< the codes of listed rows, by line
  Lead* leads = nullptr;             ///< [lead][line]
  FieldEnd* ends = nullptr;          ///< by line

  struct Terms {
    float4 pairs[kTileRows / 2];  ///< of scorings
  };

  /// Wide rows need the memory for their codes, and their products take longer than any marking.
  NEARMOST_SHARED int room_leads() const { return assignment.rows.values.width <= 256 ? kWarp : 7; }
  NEARMOST_SHARED int room_bytes() const { return room_leads() * sizeof(WaitingLead); }

  NEARMOST_SHARED unsigned problem_lines() const { return round_up(stint.count, kTileRows); }

  __device__ unsigned first_line(const StintBlocks& blocks, unsigned block = blockIdx.x) const {
    return blocks.nth_problem(block) * problem_lines() + blocks.offset(block);
  }

  __device__ Field field(unsigned line) const {
    const FieldEnd end = ends[line];
    return {leads + line, lines, end.count, end.floor};
  }

  __device__ Operands<Terms> operands(unsigned item, int block_queries) const {
    const StintBlocks blocks{stint, block_queries};
    const int64_t problem = blocks.problem(item);
    const Points& rows = assignment.rows;
    const Points& centres = assignment.centres;
    const int steps = steps_of(rows.values.width);
    const int64_t left = assignment.end_of(stint, problem) - blocks.first(item);
    return {
        assignment.takes_listed
            ? tile_codes(gathered, first_line(blocks, item) / kTileRows, steps)
            : tile_codes(rows.codes, rows.place(problem, blocks.first(item)) / kTileRows, steps),
        static_cast<int>(min(left, int64_t{block_queries})),
        tile_codes(centres.codes, centres.place(problem, 0) / kTileRows, steps),
        static_cast<int>(divide_up(centres.live_in(problem), kTileRows)),
        reinterpret_cast<const Terms*>(centres.scorings + centres.place(problem, 0))};
  }

  template <int Stripes>
  class Tester;
};

inline constexpr int kRowLanes = 4;
inline constexpr int kInfinityBits = 0x7F800000;

/// One warp's waiting leads.
class LeadRoom {
 public:
  __device__ LeadRoom(const LeadsJob& job, char* room)
      : job_(job), waiting_(reinterpret_cast<WaitingLead*>(room)), seats_(job.room_leads()) {}

  /// For the whole warp; `lanes` have a lead. `scores` are the lane's first two in a tile's
  /// fragments.
  __device__ __forceinline__ void admit(unsigned lanes, bool has_lead, const int* scores,
                                        float least, uint32_t first, float bar, uint32_t place) {
    const unsigned lane = threadIdx.x % kWarp;
    unsigned seat = has_lead ? count_ + __popc(lanes & ((1U << lane) - 1)) : ~0U;
    count_ += __popc(lanes);
    for (;; seat -= seats_, count_ -= seats_) {
      if (seat < seats_) {
        WaitingLead& lead = waiting_[seat];
#pragma unroll
        for (int i = 0; i < kTileFragments / 2; ++i) {
          const int* two = scores + 2 * i * kFragmentSums;
          lead.scores[i] = {two[0], two[1], two[kFragmentSums], two[kFragmentSums + 1]};
        }
        lead.least = least;
        lead.first = first;
        lead.bar = bar;
        lead.place = place;
      }
      if (count_ <= seats_) return;
      mark(seats_);
    }
  }

  __device__ void flush() { mark(count_); }

 private:
  /// Sets the bits of the scores below the bar. As unsigned integers, their margins are above all
  /// the others', of which the least gives the lead's floor.
  __device__ __forceinline__ void mark(unsigned count) const {
    __syncwarp();
    if (const unsigned lane = threadIdx.x % kWarp; lane < count) {
      const WaitingLead& lead = waiting_[lane];
      const float bar = lead.bar;
      uint32_t bits = 0;
      uint32_t nearest = kInfinityBits;
      const auto take = [&](int score) {
        const uint32_t margin = __float_as_uint(__int_as_float(score) - bar);
        bits = __funnelshift_l(margin, bits, 1);
        nearest = min(nearest, margin);
      };
#pragma unroll 2
      for (int i = kTileFragments / 2 - 1; i >= 0; --i) {
        const int4 four = lead.scores[i];
        take(four.w);
        take(four.z);
        take(four.y);
        take(four.x);
      }
      job_.leads[lead.place] = {lead.least, lead.first, bits, bar + __uint_as_float(nearest)};
    }
    __syncwarp();
  }

  const LeadsJob& job_;
  WaitingLead* waiting_;
  unsigned seats_;
  unsigned count_ = 0;
};

/// One row's way through the centres, in each of its four lanes. Scores that are not negative order
/// as their bits do, and integers have a minimum of three.
class Pursuit {
 public:
  Pursuit() = default;

  /// A line that has no row has a bar that nothing is below.
  __device__ Pursuit(const PointTerms& terms, int64_t width, float upper, bool has_row)
      : scorer_(Scorer::of(terms, width)), bar_(first_bar(terms, upper) * (has_row ? 1 : 0)) {}

  __device__ __forceinline__ int score(int product, Scoring centre) const {
    return __float_as_int(scorer_.score(product, centre));
  }

  __device__ __forceinline__ static float least_of(const int* scores) {
    int least = min(scores[0], scores[1]);
#pragma unroll
    for (int i = kFragmentSums; i < kTileSums; i += kFragmentSums)
      least = __vimin3_s32(least, scores[i], scores[i + 1]);
    return __int_as_float(max(least, 0));
  }

  /// `own` is the least of `scores`, whose first is of centre `first`.
  __device__ __forceinline__ void meet(const int* scores, float own, uint32_t first, unsigned line,
                                       unsigned lines, LeadRoom& room) {
    bool has_lead = false;
    if (__any_sync(kAllLanes, own < bar_)) {
      bar_ = fminf(bar_, scorer_.bar_over(over_lanes(own)));
      has_lead = own < bar_ && count_ + kRowLanes <= kMostLeads;
      const unsigned lane = threadIdx.x % kWarp;
      const unsigned lanes = __ballot_sync(kAllLanes, has_lead);
      const unsigned own_row = lanes & 0xFU << lane / kRowLanes * kRowLanes;
      const unsigned place = count_ + __popc(own_row & ((1U << lane) - 1));
      count_ += __popc(own_row);
      room.admit(lanes, has_lead, scores, own, first, bar_, place * lines + line);
    }
    if (!has_lead) floor_ = fminf(floor_, own);
  }

  __device__ FieldEnd end() const { return {count_, over_lanes(floor_)}; }

 private:
  __device__ __forceinline__ static float over_lanes(float value) {
    value = fminf(value, __shfl_xor_sync(kAllLanes, value, 1));
    return fminf(value, __shfl_xor_sync(kAllLanes, value, 2));
  }

  Scorer scorer_;
  float bar_;
  float floor_ = kFloatInfinity;
  int count_ = 0;
};

template <int Stripes>
class LeadsJob::Tester {
 public:
  __device__ Tester(const LeadsJob& job, Seat seat, char* room) : job_(job), room_(job, room) {
    const Assignment& assignment = job.assignment;
    const StintBlocks blocks{job.stint, seat.block_queries};
    const int64_t problem = blocks.problem(seat.item);
    const int first = seat.first + threadIdx.x % kWarp / kRowLanes;
    line_ = job.first_line(blocks, seat.item) + first;
    const int64_t position = blocks.first(seat.item) + first;
    const int64_t last = assignment.end_of(job.stint, problem) - 1;
    // All is read before any of it is used, so that the loads are in flight together.
    int64_t rows[2 * Stripes];
    PointTerms terms[2 * Stripes];
    float uppers[2 * Stripes];
#pragma unroll
    for (int i = 0; i < 2 * Stripes; ++i)
      rows[i] = assignment.row_at(problem, min(position + i * kHalf, last));
#pragma unroll
    for (int i = 0; i < 2 * Stripes; ++i) {
      terms[i] = assignment.rows.terms[assignment.rows.place(problem, rows[i])];
      uppers[i] = assignment.gaps[assignment.rows.number(problem, rows[i])].upper;
    }
#pragma unroll
    for (int i = 0; i < 2 * Stripes; ++i)
      pursuits_[i] = {terms[i], assignment.rows.values.width, uppers[i],
                      position + i * kHalf <= last};
  }

  __device__ const float4* prepare(int /*stripe*/, const Terms& terms) const {
    return terms.pairs + threadIdx.x % kRowLanes;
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
    const float least[2] = {Pursuit::least_of(sums), Pursuit::least_of(sums + 2)};
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int i = 2 * stripe + half;
      pursuits_[i].meet(sums + 2 * half, least[half],
                        tile * kTileRows + threadIdx.x % kRowLanes * 2, line_ + i * kHalf,
                        job_.lines, room_);
    }
  }

  __device__ void finish() {
    room_.flush();
#pragma unroll
    for (int i = 0; i < 2 * Stripes; ++i) {
      const FieldEnd end = pursuits_[i].end();
      if (threadIdx.x % kRowLanes == 0) job_.ends[line_ + i * kHalf] = end;
    }
  }

 private:
  static constexpr int kHalf = kFragmentQueries / 2;

  const LeadsJob& job_;
  LeadRoom room_;
  unsigned line_;
  Pursuit pursuits_[2 * Stripes];
};

}  // namespace nearmost::cuda
