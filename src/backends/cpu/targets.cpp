// Finds the instruction sets that this machine runs.
#include "backends/cpu/targets.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace nearmost::cpu {
namespace {

#if defined(__x86_64__)

bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned other = 0;
  return __get_cpuid_count(7, 1, &eax, &other, &other, &other) != 0 && (eax & 1U << 4U) != 0;
}

/// Linux lets a process use the tile registers only once it has asked.
bool may_use_amx() {
#if defined(__linux__)
  constexpr unsigned kTilesAndInt8 = 3U << 24U;
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  unsigned edx = 0;
  unsigned other = 0;
  return __get_cpuid_count(7, 0, &other, &other, &other, &edx) != 0 &&
         (edx & kTilesAndInt8) == kTilesAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

std::vector<Target> vector_targets() {
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  const bool avx512 = avx2 && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  std::vector<Target> targets;
  if (avx512 && __builtin_cpu_supports("avx512vnni")) {
    // AMX sieves about twice as fast, but the other kernels' times are derived from this rate too.
    if (may_use_amx()) targets.push_back({"amx", Vectors::avx512, &kAmx, 3e11, 500, &kAvx512Vnni});
    targets.push_back({"avx512_vnni", Vectors::avx512, &kAvx512Vnni, 3e11, 160});
  }
  if (avx2 && has_avx_vnni())
    targets.push_back({"avx_vnni", Vectors::avx2, &kAvxVnni, 1.5e11, 100});
  if (avx2) targets.push_back({"avx2", Vectors::avx2, &kAvx2, 8e10, 64});
  return targets;
}

#elif defined(__aarch64__)

bool has_dot_product() {
#if defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}

std::vector<Target> vector_targets() {
  std::vector<Target> targets;
  if (has_dot_product()) targets.push_back({"neon_dot", Vectors::baseline, &kNeonDot, 8e10, 64});
  targets.push_back({"neon", Vectors::baseline, &kNeon, 2e10, 32});
  return targets;
}

#else

std::vector<Target> vector_targets() { return {}; }

#endif

}  // namespace

std::vector<Target> supported_targets() {
  std::vector<Target> targets = vector_targets();
  targets.push_back({"portable", Vectors::baseline, &kPortable, 1e10, 32});
  return targets;
}

}  // namespace nearmost::cpu
