# The CUDA back end, with the runtime linked in so that only the driver is needed to run it.
set(cuda ${PROJECT_SOURCE_DIR}/src/backends/cuda)
set(NEARMOST_HAS_CUDA ${NEARMOST_CUDA})
if(NEARMOST_CUDA STREQUAL "AUTO")
  include(CheckLanguage)
  check_language(CUDA)
  find_program(nvcc nvcc NO_CACHE)
  if(CMAKE_CUDA_COMPILER)
    set(NEARMOST_HAS_CUDA ON)
  elseif(nvcc)
    unset(CMAKE_CUDA_COMPILER CACHE)
    message(FATAL_ERROR "${nvcc} cannot compile, most often because g++ is newer than it supports. "
      "Name an older g++ for it in CUDAHOSTCXX, or set NEARMOST_CUDA=OFF")
  else()
    set(NEARMOST_HAS_CUDA OFF)
  endif()
endif()
if(NOT NEARMOST_HAS_CUDA)
  message(STATUS "Building without CUDA")
  return()
endif()

set_property(SOURCE src/backends/absent.cpp APPEND PROPERTY COMPILE_DEFINITIONS NEARMOST_HAS_CUDA)
enable_language(CUDA)
find_package(CUDAToolkit 13 REQUIRED)
# nvcc's host compiler may be an older g++, whose libstdc++ must not be the one that is linked.
list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX "/lib(64)?/gcc/")

function(nearmost_cuda_objects target architectures)
  list(TRANSFORM ARGN REPLACE ".+" "${cuda}/\\0.cu" OUTPUT_VARIABLE sources)
  add_library(${target} OBJECT ${sources})
  # nvcc 13.0 stops at C++20, and so do the headers that these files include.
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES "${architectures}" CUDA_STANDARD 20)
  target_compile_options(${target} PRIVATE -Xfatbin=-compress-all)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  if(NEARMOST_CUDA_ARCHITECTURES MATCHES "90a")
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
if(NEARMOST_CUDA_ARCHITECTURES MATCHES "90a")
  nearmost_cuda_objects(nearmost_hopper 90a-real leads_wgmma sieve_wgmma split_wgmma)
  list(APPEND kernels leads_wgmma sieve_wgmma split_wgmma)
endif()
list(TRANSFORM kernels REPLACE ".+" "${cuda}/\\0.cu")
nearmost_embed(cuda ${kernels})
target_link_libraries(nearmost PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
