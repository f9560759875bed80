# A project of its own, which uses an installed nearmost.
cmake_minimum_required(VERSION 4.4)
project(nearmost_examples LANGUAGES CXX)
if(NOT TARGET nearmost::nearmost)
  find_package(nearmost REQUIRED)
endif()

add_executable(search_example search.cpp)
target_link_libraries(search_example PRIVATE nearmost::nearmost)

enable_testing()
add_test(NAME search_example COMMAND search_example)
set_tests_properties(search_example PROPERTIES PASS_REGULAR_EXPRESSION "row 1 at 1\nrow 2 at 2\n")

# The manual's C++ as one program: its first block, and then the others in order within main.
set(docs ${CMAKE_CURRENT_SOURCE_DIR}/../docs)
if(EXISTS ${docs})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${docs}/cpp.md)
  file(READ ${docs}/cpp.md page)
  set(program "#undef NDEBUG\n")
  set(opening "int main() {\n")
  while(page MATCHES "```cpp\n([^`]*)```(.*)")
    string(APPEND program "${CMAKE_MATCH_1}${opening}")
    set(page "${CMAKE_MATCH_2}")
    set(opening "")
  endwhile()
  file(CONFIGURE OUTPUT manual.cpp CONTENT "@program@}\n" @ONLY)

  add_executable(manual_example ${CMAKE_CURRENT_BINARY_DIR}/manual.cpp)
  target_link_libraries(manual_example PRIVATE nearmost::nearmost)
  add_test(NAME manual_example COMMAND manual_example)
endif()
