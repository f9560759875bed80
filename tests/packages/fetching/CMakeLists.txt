# A project that builds nearmost as a part of itself, from the repository at REPOSITORY.
cmake_minimum_required(VERSION 4.4)
project(fetching LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(nearmost GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
FetchContent_MakeAvailable(nearmost)

enable_testing()
add_subdirectory(${nearmost_SOURCE_DIR}/examples examples)
