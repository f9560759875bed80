# Only the fuzz preset can link it. Elsewhere it is there for clang-tidy.
add_executable(nearmost_fuzz EXCLUDE_FROM_ALL load.cpp)
target_link_libraries(nearmost_fuzz PRIVATE nearmost::nearmost)
target_link_options(nearmost_fuzz PRIVATE -fsanitize=fuzzer)
nearmost_warnings(nearmost_fuzz)
