find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS array.cpp call.cpp cluster.cpp device.cpp
  files.cpp graph.cpp index.cpp kernel.cpp memory.cpp module.cpp ops.cpp
  search.cpp shards.cpp stream.cpp)
target_link_libraries(_core PRIVATE nearmost::nearmost)
nearmost_warnings(_core)
if(LINUX)
  # A wheel cannot count on the compiler's libstdc++, so that is linked in. It and the CUDA runtime
  # are hidden, which keeps them apart from PyTorch's and CuPy's.
  target_link_options(_core PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)
  # So is libgcc's arithmetic. Its unwinder must stay the one that the process shares.
  target_link_libraries(_core PRIVATE -lgcc)
endif()
install(TARGETS _core LIBRARY DESTINATION nearmost COMPONENT python)
