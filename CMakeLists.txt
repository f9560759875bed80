cmake_minimum_required(VERSION 4.4)
project(nearmost VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Exact vector search on GPUs and CPUs")

set(NEARMOST_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO (if nvcc is found)")
set(NEARMOST_OPENCL AUTO CACHE STRING "Build the OpenCL back end: ON, OFF, or AUTO (if its headers are found)")
set(NEARMOST_WEBGPU AUTO CACHE STRING "Build the WebGPU back end: ON, OFF, or AUTO (if wgpu-native is found)")
set(NEARMOST_CUDA_ARCHITECTURES "80;90a-real" CACHE STRING "GPU code to build, as CUDA_ARCHITECTURES takes it")
set(NEARMOST_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize= takes them")
option(NEARMOST_PYTHON "Build the Python extension" OFF)
option(NEARMOST_TESTS "Build the C++ tests, the examples and the C++ benchmark" OFF)
option(NEARMOST_WERROR "Treat warnings as errors" OFF)

# Cross compilers lag a release behind.
set(oldest_gcc 16)
if(CMAKE_CROSSCOMPILING)
  set(oldest_gcc 15)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS oldest_gcc)
  message(FATAL_ERROR "nearmost needs GCC ${oldest_gcc} or later, and ${CMAKE_CXX_COMPILER} is "
    "${CMAKE_CXX_COMPILER_VERSION}; name a newer one in CXX")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# A parent project that names no build type still gets an optimised nearmost.
add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
if(NEARMOST_SANITIZE)
  add_compile_options(-fsanitize=${NEARMOST_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(NEARMOST_SANITIZED)
  add_link_options(-fsanitize=${NEARMOST_SANITIZE})
endif()

function(nearmost_warnings target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;$<$<BOOL:${NEARMOST_WERROR}>:-Werror>>"
    "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,$<BOOL:${NEARMOST_WERROR}>>:-Werror=all-warnings;-Xcompiler=-Wall,-Wextra,-Werror>")
endfunction()

add_library(nearmost STATIC
  src/backends/absent.cpp
  src/backends/memory_pool.cpp
  src/backends/thread_pool.cpp
  src/cluster/assigner.cpp
  src/cluster/costs.cpp
  src/cluster/dataset.cpp
  src/cluster/grouping.cpp
  src/cluster/kmeans.cpp
  src/cluster/lloyd.cpp
  src/cluster/means.cpp
  src/cluster/over_shards.cpp
  src/cluster/plan.cpp
  src/cluster/predict.cpp
  src/cluster/present.cpp
  src/cluster/request.cpp
  src/cluster/sampling.cpp
  src/cluster/scattered.cpp
  src/cluster/seeding.cpp
  src/cluster/shard.cpp
  src/cluster/step.cpp
  src/cluster/training.cpp
  src/core/array.cpp
  src/core/message.cpp
  src/core/metric.cpp
  src/graph/build.cpp
  src/graph/calibration.cpp
  src/graph/csr.cpp
  src/graph/entries.cpp
  src/graph/graph.cpp
  src/graph/linked.cpp
  src/graph/lists.cpp
  src/graph/mend.cpp
  src/graph/node_codes.cpp
  src/graph/reach.cpp
  src/graph/search.cpp
  src/graph/topology.cpp
  src/graph/walk.cpp
  src/index/exact_index.cpp
  src/index/files.cpp
  src/index/graph_index.cpp
  src/index/import.cpp
  src/index/index.cpp
  src/index/lookup.cpp
  src/index/own_file.cpp
  src/index/state.cpp
  src/ops/blocks.cpp
  src/ops/elementwise.cpp
  src/ops/frame.cpp
  src/ops/inspect.cpp
  src/ops/matmul.cpp
  src/ops/operation.cpp
  src/ops/pairwise.cpp
  src/ops/pool.cpp
  src/ops/route.cpp
  src/ops/rowwise.cpp
  src/ops/topk.cpp
  src/runtime/afar.cpp
  src/runtime/arrays.cpp
  src/runtime/call.cpp
  src/runtime/choice.cpp
  src/runtime/conveyor.cpp
  src/runtime/costs.cpp
  src/runtime/defaults.cpp
  src/runtime/devices.cpp
  src/runtime/kernel.cpp
  src/runtime/memory.cpp
  src/runtime/output.cpp
  src/runtime/recommend.cpp
  src/runtime/staging.cpp
  src/runtime/stream.cpp
  src/runtime/turn.cpp
  src/search/basis.cpp
  src/search/exact.cpp
  src/search/feed.cpp
  src/search/fetch.cpp
  src/search/hit_lists.cpp
  src/search/knn.cpp
  src/search/merge.cpp
  src/search/path.cpp
  src/search/plan.cpp
  src/search/request.cpp
  src/search/searcher.cpp
  src/search/segment.cpp
  src/search/sketcher.cpp
  src/search/sweep.cpp
  src/search/within.cpp
  src/search/workspace.cpp
  src/storage/archive.cpp
  src/storage/bytes.cpp
  src/storage/faiss.cpp
  src/storage/hnswlib.cpp
  src/table/filtered.cpp
  src/table/labels.cpp
  src/table/ledger.cpp
  src/table/narrowing.cpp
  src/table/removals.cpp
  src/table/restriction.cpp
  src/table/shelf.cpp
  src/table/table.cpp)
add_library(nearmost::nearmost ALIAS nearmost)
# The public headers keep to C++20, so that users' CUDA files can include them.
target_compile_features(nearmost PRIVATE cxx_std_23 INTERFACE cxx_std_20)
target_include_directories(nearmost
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>
  PRIVATE src)
# Neither changes a result: they let square roots and comparisons vectorise.
target_compile_options(nearmost PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-fno-math-errno;-fno-trapping-math>")
nearmost_warnings(nearmost)

include(cmake/embed.cmake)
include(cmake/headers.cmake)
include(cmake/cpu.cmake)
include(cmake/cuda.cmake)
include(cmake/portable.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/install.cmake)
endif()

if(NEARMOST_PYTHON)
  add_subdirectory(python/bindings)
endif()

if(NEARMOST_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(examples)
  add_executable(search_bench bench/search.cpp)
  target_link_libraries(search_bench PRIVATE nearmost::nearmost)
  add_subdirectory(tests/fuzz)
endif()
