# The OpenCL and WebGPU back ends, which share their kernels. Neither driver's library is linked.
set(backends ${PROJECT_SOURCE_DIR}/src/backends)

# Sets NEARMOST_HAS_<name> from the option NEARMOST_<name> and what was found.
function(nearmost_decide name found remedy)
  set(wanted ${NEARMOST_${name}})
  if(wanted AND NOT found AND NOT wanted STREQUAL "AUTO")
    message(FATAL_ERROR "NEARMOST_${name} is ${wanted}, which needs ${remedy}")
  elseif(wanted AND found)
    set(NEARMOST_HAS_${name} ON PARENT_SCOPE)
    set_property(SOURCE ${backends}/absent.cpp APPEND PROPERTY COMPILE_DEFINITIONS NEARMOST_HAS_${name})
  else()
    message(STATUS "Building without ${name}, which needs ${remedy}")
  endif()
endfunction()

find_path(NEARMOST_OPENCL_INCLUDE CL/opencl.hpp DOC "The folder that holds CL/opencl.hpp")
nearmost_decide(OPENCL "${NEARMOST_OPENCL_INCLUDE}" "CL/opencl.hpp (Debian: opencl-clhpp-headers)")
if(NEARMOST_HAS_OPENCL)
  target_include_directories(nearmost SYSTEM PRIVATE ${NEARMOST_OPENCL_INCLUDE})
  target_sources(nearmost PRIVATE
    ${backends}/opencl/driver.cpp ${backends}/opencl/language.cpp ${backends}/opencl/user_kernel.cpp)
endif()

# Python's wgpu package holds wgpu-native with its headers. A build's environment may be new each
# time, so what is found there is not cached.
find_package(Python QUIET COMPONENTS Interpreter)
execute_process(OUTPUT_VARIABLE wgpu_package OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET COMMAND
  ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('wgpu').submodule_search_locations[0])")
find_path(wgpu_include wgpu.h HINTS ${wgpu_package}/resources PATH_SUFFIXES webgpu NO_CACHE)
find_library(wgpu_library NAMES wgpu_native-release wgpu_native HINTS ${wgpu_package}/resources NO_CACHE)
if(NOT wgpu_include)
  set(wgpu_library "")
endif()
nearmost_decide(WEBGPU "${wgpu_library}" "wgpu-native 29 (pip install wgpu==0.33.0)")
if(NEARMOST_HAS_WEBGPU)
  set(sources driver escape language session user_kernel)
  list(TRANSFORM sources REPLACE ".+" "${backends}/webgpu/\\0.cpp")
  target_sources(nearmost PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-isystem;${wgpu_include}"
    COMPILE_DEFINITIONS NEARMOST_WGPU_LIBRARY="${wgpu_library}")
  install(FILES ${wgpu_library} DESTINATION nearmost COMPONENT python EXCLUDE_FROM_ALL)
endif()

if(NOT NEARMOST_HAS_OPENCL AND NOT NEARMOST_HAS_WEBGPU)
  return()
endif()

set(kernels
  add_up assign assign_sieve convert encode encode_nodes inspect link map_elements map_rows measure
  measure_labels measure_pairs merge mirror pack pairwise pick pool relink report scan screen select
  shortlist sieve sift sort tally top transfer update_centres walk)
list(TRANSFORM kernels REPLACE ".+" "${backends}/portable/\\0.cpp")
set(glue
  portable/addresses portable/backend portable/gpu portable/launcher
  translator/arithmetic translator/calls translator/code translator/expressions translator/intrinsics
  translator/language translator/memory translator/names translator/objects translator/source
  translator/statements translator/translation)
list(TRANSFORM glue REPLACE ".+" "${backends}/\\0.cpp")
# The headers whose declarations kernels use.
set(headers
  assignment backend batch bounds centroids encoding ending filter hits inspection linking maps
  merging pairs pooling ranking relinking scores seeding walking
  portable/contest portable/crew portable/intrinsics portable/pair portable/queue portable/rows
  portable/sorting portable/tile portable/totals translator/library translator/soft_float
  ../core/distance ../core/element ../core/formula ../core/matrix ../core/portable ../core/random
  ../../include/nearmost/array ../../include/nearmost/metric ../../include/nearmost/ops)
list(TRANSFORM headers REPLACE ".+" "${backends}/\\0.hpp")
nearmost_embed(portable ${kernels})
nearmost_embed(headers ${headers})
target_sources(nearmost PRIVATE ${kernels} ${glue})
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS -Wno-unknown-pragmas)
target_link_libraries(nearmost PRIVATE ${CMAKE_DL_LIBS})
