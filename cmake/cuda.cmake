# The CUDA back end, with the runtime linked in so that only the driver is needed to run it.
set(cuda ${PROJECT_SOURCE_DIR}/src/backends/cuda)
set(NEARMOST_HAS_CUDA ${NEARMOST_CUDA})
if(NEARMOST_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  set(NEARMOST_HAS_CUDA OFF)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit 12 QUIET)
    set(NEARMOST_HAS_CUDA ${CUDAToolkit_FOUND})
  endif()
endif()
if(NOT NEARMOST_HAS_CUDA)
  message(STATUS "Building without CUDA")
  return()
endif()

set_property(SOURCE src/backends/absent.cpp APPEND PROPERTY COMPILE_DEFINITIONS NEARMOST_HAS_CUDA)
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED)
# CMake 3.25.1, Debian 12's, does not know that nvcc has C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)

function(nearmost_cuda_objects target architectures)
  list(TRANSFORM ARGN REPLACE ".+" "${cuda}/\\0.cu" OUTPUT_VARIABLE sources)
  add_library(${target} OBJECT ${sources})
  # CMake 3.25 cannot name sm_90a, so the flags are written out.
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF CUDA_STANDARD 20)
  list(TRANSFORM architectures REPLACE "^([0-9]+[a-z]?)$" "-gencode=arch=compute_\\1,code=sm_\\1")
  list(TRANSFORM architectures REPLACE "^([0-9]+)-ptx$" "-gencode=arch=compute_\\1,code=compute_\\1")
  target_compile_options(${target} PRIVATE ${architectures} -Xfatbin=-compress-all)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  if("90a" IN_LIST NEARMOST_CUDA_ARCHITECTURES)
    target_compile_definitions(${target} PRIVATE NEARMOST_WGMMA)
  endif()
  nearmost_warnings(${target})
  target_sources(nearmost PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

set(kernels
  add_up assign assign_narrow assign_sieve convert encode encode_nodes inspect leads_mma link
  map_elements map_rows measure measure_labels measure_pairs merge mirror pack pairwise pick pool
  relink report scan screen select shortlist sieve sieve_few sieve_mma sift sort split split_mma
  split_product tally thin_tiles top update_centres walk)
nearmost_cuda_objects(nearmost_cuda "${NEARMOST_CUDA_ARCHITECTURES}" ${kernels})
list(GET NEARMOST_CUDA_ARCHITECTURES 0 any_architecture)  # these have no kernels
nearmost_cuda_objects(nearmost_cuda_host ${any_architecture}
  backend ferry heap nvrtc queue transfer user_kernel)
if("90a" IN_LIST NEARMOST_CUDA_ARCHITECTURES)
  nearmost_cuda_objects(nearmost_hopper 90a leads_wgmma sieve_wgmma split_wgmma)
  list(APPEND kernels leads_wgmma sieve_wgmma split_wgmma)
endif()
list(TRANSFORM kernels REPLACE ".+" "${cuda}/\\0.cu")
nearmost_embed(cuda ${kernels})
target_link_libraries(nearmost PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
