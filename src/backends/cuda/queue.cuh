// A CUDA stream as a queue. Each primitive is defined, below its kernel, in the file of its name.
#pragma once

#include <cuda_runtime.h>

#include <mutex>
#include <string_view>

#include "backends/backend.hpp"

namespace nearmost::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;
/// The longest piece of a row that one block holds in its registers.
inline constexpr int kRowPiece = 8192;
inline constexpr int kThinRows = 32;

/// Throws DeviceError, saying what was being done.
void check(cudaError_t error, std::string_view action);

/// Makes a GPU current for a scope.
class OnDevice {
 public:
  explicit OnDevice(int index);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

 private:
  int index_;
  int previous_ = 0;
};

class DriverHeap;
class Ferry;

struct Gpu {
  int index;
  int multiprocessors;
  bool use_wgmma;
  std::shared_ptr<MemoryPool> pool;
  const DriverHeap* heap;  ///< the pool's
  std::shared_ptr<Ferry> ferry;
};

std::shared_ptr<Program> compile_for(int gpu, const cudaDeviceProp& properties,
                                     std::string_view source, std::string_view name,
                                     const std::vector<std::string>& options);

inline std::mutex& shared_limit_mutex() {
  static std::mutex mutex;
  return mutex;
}

struct LeadsJob;
struct SplitProduct;
struct SplitRows;
enum class Splitting : uint8_t;

struct Launch {
  dim3 blocks;
  dim3 threads;
  int shared_bytes = 0;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(const Gpu& gpu, cudaStream_t stream) : gpu_(gpu), stream_(stream) {}
  ~CudaQueue() override;

  Buffer allocate(int64_t bytes, Use use) override;
  void copy(void* to, const void* from, int64_t bytes) override;
  void send(void* to, const void* from, int64_t bytes) override;
  bool send_listed(void* to, const Matrix& from, const Selection& rows) override;
  bool can_reach(const void* on_host) override;
  void copy_rows(const RowCopy& copy) override;
  void fill(void* to, uint8_t value, int64_t bytes) override;
  void wait() override;
  std::shared_ptr<Mark> mark() override;
  void wait_for(const Mark& mark) override;
  void start_clock() override;
  std::function<double()> stop_clock() override;

  void convert(const Conversion& conversion) override;
  void scatter(const Scatter& scatter) override;
  void map_elements(const ElementMap& map) override;
  void map_rows(const RowMap& map) override;
  void pool(const Pooling& pooling) override;
  void group_best(const GroupBest& groups) override;
  void top(const Top& top) override;
  void inspect(const Inspection& inspection) override;
  void pairwise(const Pairs& pairs, const Method& method, Scope scope) override;
  void measure_pairs(const Pairs& pairs, Formula formula, double sign, Scope scope) override;
  void mirror(const Matrix& square) override;
  void sift(const Batch& batch, const Sift& sift) override;
  void survey(const SegmentView& segment, const Survey& survey) override;
  void sort(uint64_t* keys, uint32_t* order, int64_t count) override;
  void encode(const SegmentView& segment, const Survey& survey, TileOrder order) override;
  void encode_queries(const Frame& frame, const Batch& batch) override;
  void sieve(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  void shortlist(const SegmentView& segment, const Batch& batch, Shortlisting how) override;
  void scan(const SegmentView& segment, const Batch& batch, TileRange tiles) override;
  void measure(const SegmentView& segment, const Batch& batch, RowChoice rows) override;
  void select(const Batch& batch) override;
  void report(const Batch& batch, const Report& report) override;
  void merge(const Merging& merging) override;
  void count_hits(const HitCount& count) override;
  void move_hits(const HitMove& move) override;
  void encode_points(const Points& points) override;
  void assign(const Assignment& assignment, const Stint& stint) override;
  void screen(const Assignment& assignment, const float* shifts) override;
  void measure_labels(const Assignment& assignment, const Residuals& residuals) override;
  void tally(const Tally& tally) override;
  void update_centres(const CentreUpdate& update) override;
  void add_up(const Costs& costs, double* totals) override;
  void pick(const Picking& picking) override;
  void fingerprint(const Matrix& rows, bool by_direction, uint64_t* prints) override;
  void link(const Linking& linking) override;
  void relink(const Relinking& relinking) override;
  void encode_nodes(const NodeCodes& codes, const Side& rows) override;
  void walk(const Walk& walk, const Batch& batch) override;

 private:
  /// Returns the memory that `rows` points into.
  Buffer split(const Side& side, const Method& method, Splitting splitting, SplitRows& rows);
  void split_product(const Pairs& pairs, const Method& method);
  void multiply_split_mma(const SplitProduct& product);
  void multiply_split_wgmma(const SplitProduct& product);
  void thin_tiles(const Pairs& pairs, const Method& method);
  void sieve_few(const SegmentView& segment, const Batch& batch, TileRange tiles);
  void sieve_mma(const SegmentView& segment, const Batch& batch, TileRange tiles);
  void sieve_wgmma(const SegmentView& segment, const Batch& batch, TileRange tiles);
  void assign_by_sieve(const Assignment& assignment, const Stint& stint);
  void assign_narrow(const Assignment& assignment, const Stint& stint);
  void find_leads_mma(const LeadsJob& job);
  void find_leads_wgmma(const LeadsJob& job);

  /// Threads for a kernel that gives each of `count` items a block: `wanted`, and
  /// more where few items would leave the chip idle.
  int threads_per_item(int64_t count, int64_t wanted, int most) const;

  /// `run(scratch, bytes)` is one of CUB's algorithms, which with no scratch only says how much it
  /// needs.
  template <class Run>
  void run_cub(const char* name, Run run) {
    const OnDevice current(gpu_.index);
    size_t bytes = 0;
    check(run(nullptr, bytes), name);
    check(run(allocate(static_cast<int64_t>(bytes), Use::scratch).get(), bytes), name);
  }

  template <class... Parameters>
  void launch(const char* name, void (*kernel)(Parameters...), const Launch& shape,
              const std::type_identity_t<Parameters>&... arguments) {
    constexpr int kDefaultSharedLimit = 47 << 10;
    if (shape.blocks.x == 0) return;
    const OnDevice current(gpu_.index);
    // The limit belongs to the kernel, and another thread may want a lower one.
    std::unique_lock lock(shared_limit_mutex(), std::defer_lock);
    if (shape.shared_bytes > kDefaultSharedLimit) {
      lock.lock();
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 shape.shared_bytes),
            name);
    }
    kernel<<<shape.blocks, shape.threads, shape.shared_bytes, stream_>>>(arguments...);
    check(cudaGetLastError(), name);
  }

  const Gpu& gpu_;
  cudaStream_t stream_;
};

inline unsigned blocks_for(int64_t items, int64_t per_block) {
  return static_cast<unsigned>(divide_up(items, per_block));
}

/// Starting a block takes about a nanosecond of the whole chip's, so items that need few threads
/// share one, along y.
inline constexpr int kSharedBlockThreads = 128;

inline Launch items_launch(int64_t items, int threads, int item_bytes = 0) {
  const unsigned together = threads == kWarp ? kSharedBlockThreads / kWarp : 1;
  return {blocks_for(items, together), dim3(threads, together), item_bytes * int(together)};
}

/// For a whole warp. The shuffle tells the compiler that its lanes agree, and it then merges their
/// atomics.
__device__ inline unsigned item_in_block() { return __shfl_sync(kAllLanes, threadIdx.y, 0); }
__device__ inline int64_t item_number() {
  return int64_t{blockIdx.x} * blockDim.y + item_in_block();
}

__device__ __forceinline__ void sync_item() {
  blockDim.x == kWarp ? __syncwarp() : __syncthreads();
}

/// Also a `sync_item`.
__device__ __forceinline__ bool any_in_item(bool is_true) {
  if (blockDim.x != kWarp) return __syncthreads_or(is_true) != 0;
  __syncwarp();
  return __any_sync(kAllLanes, is_true) != 0;
}

template <class T>
__device__ void append(const Lists<T>& lists, int64_t query, const T& item) {
  const uint32_t place = atomicAdd(&lists.counts[query], 1U);
  if (place < lists.capacity) lists.of(query)[place] = item;
}

__device__ inline uint64_t add_to(uint64_t& counter, uint64_t amount) {
  return atomicAdd(reinterpret_cast<unsigned long long*>(&counter), amount);
}

__device__ inline void lower_to(uint64_t& least, uint64_t value) {
  atomicMin(reinterpret_cast<unsigned long long*>(&least), value);
}

__device__ inline void raise_to(uint64_t& most, uint64_t value) {
  atomicMax(reinterpret_cast<unsigned long long*>(&most), value);
}

/// For shared code that takes these as arguments.
struct AddTo {
  __device__ uint64_t operator()(uint64_t& counter, uint64_t amount) const {
    return add_to(counter, amount);
  }
};

/// The blocks of a launch in which each problem of a stint has `block_rows` rows to a block.
struct StintBlocks {
  Stint stint;
  int block_rows;

  NEARMOST_SHARED unsigned per_problem() const {
    return static_cast<unsigned>(stint.count + block_rows - 1) / block_rows;
  }
  unsigned count() const { return static_cast<unsigned>(stint.problems * per_problem()); }

  __device__ unsigned nth_problem(unsigned block = blockIdx.x) const {
    return stint.problems == 1 ? 0 : block / per_problem();
  }
  __device__ int64_t problem(unsigned block = blockIdx.x) const {
    return stint.first_problem + nth_problem(block);
  }
  /// Of the block's first row, from the stint's.
  __device__ int offset(unsigned block = blockIdx.x) const {
    return (stint.problems == 1 ? block : block % per_problem()) * block_rows;
  }
  __device__ int64_t first(unsigned block = blockIdx.x) const {
    return stint.first + offset(block);
  }
};

inline StintBlocks all_rows(const Points& rows, int block_rows) {
  return {{0, rows.problems, 0, rows.count}, block_rows};
}

}  // namespace nearmost::cuda
