# The CPU back end.
find_package(Threads REQUIRED)
target_link_libraries(nearmost PRIVATE Threads::Threads)

target_compile_definitions(nearmost PRIVATE HWY_IS_DEBUG_BUILD=0)

set(cpu ${PROJECT_SOURCE_DIR}/src/backends/cpu)
set(kernels
  add_up assign assign_narrow assign_sieve convert encode encode_nodes inspect link map_elements
  map_rows measure measure_labels measure_pairs merge mirror pack pairwise pick pool relink report
  scan screen select shortlist sieve sift sketch sort tally top update_centres walk)
list(TRANSFORM kernels REPLACE ".+" "${cpu}/\\0.cpp")
nearmost_embed(cpu ${kernels})
target_sources(nearmost PRIVATE ${kernels}
  ${cpu}/backend.cpp ${cpu}/int8/portable.cpp ${cpu}/memory.cpp ${cpu}/sorter.cpp ${cpu}/targets.cpp
  ${cpu}/tree.cpp)

# Builds one int8 tile with the flags of its instruction set.
function(nearmost_int8_tile name source)
  add_library(nearmost_${name} OBJECT ${cpu}/int8/${source}.cpp)
  target_include_directories(nearmost_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(nearmost_${name} PRIVATE ${ARGN})
  nearmost_warnings(nearmost_${name})
  target_sources(nearmost PRIVATE $<TARGET_OBJECTS:nearmost_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  nearmost_int8_tile(avx2 avx2 -mavx2)
  nearmost_int8_tile(avx_vnni avx2 -mavx2 -mavxvnni -DNEARMOST_DOT_INSTRUCTION)
  nearmost_int8_tile(avx512_vnni avx512_vnni -mavx512f -mavx512bw -mavx512vnni)
  nearmost_int8_tile(amx amx -mavx512f -mavx512bw -mavx512vnni -mamx-tile -mamx-int8)
  # Highway's older targets would add build time for processors that the baseline already serves.
  target_compile_definitions(nearmost PRIVATE "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4)")
else()
  target_compile_definitions(nearmost PRIVATE HWY_COMPILE_ONLY_STATIC)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  nearmost_int8_tile(neon neon)
  nearmost_int8_tile(neon_dot neon -march=armv8.2-a+dotprod -DNEARMOST_DOT_INSTRUCTION)
endif()
