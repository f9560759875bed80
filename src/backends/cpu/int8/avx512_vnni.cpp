// The int8 tile for AVX-512 VNNI.
#include "backends/cpu/int8/avx512_vnni.hpp"

namespace nearmost::cpu {

constinit const Int8Kernel kAvx512Vnni = Int8Tile<Avx512Vnni<4, 6>>::kernel();

}  // namespace nearmost::cpu
