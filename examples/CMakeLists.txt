# A project of its own, which uses an installed nearmost.
cmake_minimum_required(VERSION 3.25)
project(nearmost_examples LANGUAGES CXX)
if(NOT TARGET nearmost::nearmost)
  find_package(nearmost REQUIRED)
endif()

add_executable(search_example search.cpp)
target_link_libraries(search_example PRIVATE nearmost::nearmost)

enable_testing()
add_test(NAME search_example COMMAND search_example)
set_tests_properties(search_example PROPERTIES PASS_REGULAR_EXPRESSION "row 1 at 1\nrow 2 at 2\n")
