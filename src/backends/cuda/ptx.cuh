// Single PTX instructions, by name.
#pragma once

#include "backends/cuda/codes.cuh"

namespace nearmost::cuda::ptx {

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// ---- Ampere and later ----

__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

/// To the second-level cache alone.
__device__ __forceinline__ void prefetch_far(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// One fragment of int8 products: 16 queries by 8 rows, over 32 columns.
__device__ __forceinline__ void mma(int* sums, const uint32_t (&queries)[4], uint32_t rows_low,
                                    uint32_t rows_high) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(queries[0]), "r"(queries[1]), "r"(queries[2]), "r"(queries[3]), "r"(rows_low),
        "r"(rows_high));
}

/// The same for float16, over 16 columns.
__device__ __forceinline__ void mma_half(float* sums, const uint32_t (&a)[4], uint32_t b_low,
                                         uint32_t b_high) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high));
}

/// Four matrices of 8 lines by 16 bytes. Lane l gives the address of line l % 8 of matrix l / 8.
__device__ __forceinline__ void load_matrices(uint32_t (&to)[4], uint32_t address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(address)
               : "memory");
}

// ---- Hopper ----

__device__ __forceinline__ void barrier_init(uint32_t barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// Makes earlier writes to shared memory visible to the copy engine.
__device__ __forceinline__ void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ __forceinline__ void barrier_arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// Arrives, and makes the phase wait for `bytes` of bulk copies too.
__device__ __forceinline__ void barrier_expect(uint32_t barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

/// Waits until the phase of this parity has completed.
__device__ __forceinline__ void barrier_wait(uint32_t barrier, uint32_t parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

__device__ __forceinline__ void bulk_copy(uint32_t to, const void* from, int bytes,
                                          uint32_t barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(to),
      "l"(from), "r"(bytes), "r"(barrier)
      : "memory");
}

/// From shared memory. It runs on while the thread does.
__device__ __forceinline__ void bulk_store(void* to, uint32_t from, int bytes) {
  asm volatile(
      "cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;\n"
      "cp.async.bulk.commit_group;" ::"l"(to),
      "r"(from), "r"(bytes)
      : "memory");
}

/// Waits until this thread's stores have read their shared memory.
__device__ __forceinline__ void bulk_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
}

template <int Registers>
__device__ __forceinline__ void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

template <int Registers>
__device__ __forceinline__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

__device__ __forceinline__ void wgmma_fence() {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int Pending>
__device__ __forceinline__ void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// How far one side of a ring of stages has come.
struct Ring {
  int stage = 0;
  uint32_t parity = 0;

  __device__ void advance(int stages) {
    if (++stage < stages) return;
    stage = 0;
    parity ^= 1U;
  }
};

/// For wgmma: lines of a tile in shared memory, laid out as codes.cuh says. To describe others, add
/// their offset in units of kChunkBytes.
__device__ __forceinline__ uint32_t describe(const void* lines) {
  return uint32_t{kTileRows} << 16U | (shared_address(lines) & 0x3FFFFU) / kChunkBytes;
}

/// Keeps the compiler from reading the sums before the wait that precedes this.
__device__ __forceinline__ void pin(int (&sums)[64]) {
#pragma unroll
  for (int& sum : sums) asm volatile("" : "+r"(sum)::"memory");
}

__device__ __forceinline__ void pin(float (&sums)[64]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
}

/// The rest of a description: the units from eight lines to the next eight.
inline constexpr uint64_t kLineStride = uint64_t{8} << 32U;

#define NEARMOST_EIGHT_SUMS(use, i)                                                     \
  use(sums[i]), use(sums[i + 1]), use(sums[i + 2]), use(sums[i + 3]), use(sums[i + 4]), \
      use(sums[i + 5]), use(sums[i + 6]), use(sums[i + 7])

#define NEARMOST_WGMMA_INTO(use, form, options)                                                   \
  asm volatile(                                                                                   \
      "wgmma.mma_async.sync.aligned.m64n128" form                                                 \
      " {"                                                                                        \
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "     \
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "     \
      "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, "     \
      "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63 "                                    \
      "}, %64, %65, " options ";"                                                                 \
      : NEARMOST_EIGHT_SUMS(use, 0), NEARMOST_EIGHT_SUMS(use, 8), NEARMOST_EIGHT_SUMS(use, 16),   \
        NEARMOST_EIGHT_SUMS(use, 24), NEARMOST_EIGHT_SUMS(use, 32), NEARMOST_EIGHT_SUMS(use, 40), \
        NEARMOST_EIGHT_SUMS(use, 48), NEARMOST_EIGHT_SUMS(use, 56)                                \
      : "l"(kLineStride | queries), "l"(kLineStride | rows))

/// Starts int8 products of 64 queries by 128 rows, over 32 columns, for a warpgroup. Sums that are
/// not added to need no registers until then.
__device__ __forceinline__ void wgmma(int (&sums)[64], uint32_t queries, uint32_t rows, bool adds) {
  if (adds) {
    NEARMOST_WGMMA_INTO("+r", "k32.s32.s8.s8", "1");
  } else {
    NEARMOST_WGMMA_INTO("=r", "k32.s32.s8.s8", "0");
  }
}

/// The same for float16, over 16 columns.
__device__ __forceinline__ void wgmma(float (&sums)[64], uint32_t queries, uint32_t rows) {
  NEARMOST_WGMMA_INTO("+f", "k16.f32.f16.f16", "1, 1, 1, 0, 0");
}

#undef NEARMOST_WGMMA_INTO
#undef NEARMOST_EIGHT_SUMS

}  // namespace nearmost::cuda::ptx
