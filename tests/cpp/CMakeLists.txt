if(NEARMOST_GTEST_SOURCE)  # a cross build has no prebuilt copy
  set(INSTALL_GTEST OFF)
  set(BUILD_GMOCK OFF)
  add_subdirectory(${NEARMOST_GTEST_SOURCE} googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

add_executable(nearmost_tests
  api_test.cpp cluster_test.cpp distance_test.cpp failure_test.cpp graph_test.cpp index_test.cpp
  ops_test.cpp plan_test.cpp runtime_test.cpp search_test.cpp segments_test.cpp sieve_property_test.cpp
  sketch_test.cpp soft_float_test.cpp sorter_test.cpp thread_pool_test.cpp)
target_include_directories(nearmost_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(nearmost_tests PRIVATE nearmost::nearmost GTest::gtest_main)
nearmost_warnings(nearmost_tests)
add_test(NAME nearmost_tests COMMAND nearmost_tests)
