# Libraries of which only the headers are used, so that nothing of them is linked or shipped.
function(nearmost_headers name header package repository tag)
  string(TOUPPER NEARMOST_${name}_INCLUDE folder)
  find_path(${folder} ${header} DOC "The folder that holds ${header}")
  if(${folder})
    target_include_directories(nearmost SYSTEM PRIVATE ${${folder}})
    return()
  endif()
  message(STATUS "${name} is not installed (Debian: ${package}), so it is downloaded")
  include(FetchContent)
  FetchContent_Declare(${name}
    GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  target_include_directories(nearmost SYSTEM PRIVATE ${${name}_SOURCE_DIR})
endfunction()

nearmost_headers(highway hwy/highway.h libhwy-dev https://github.com/google/highway.git 1.0.3)
nearmost_headers(xxhash xxhash.h libxxhash-dev https://github.com/Cyan4973/xxHash.git v0.8.1)
