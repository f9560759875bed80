# Embeds the source of a back end's kernels, which `kernels()` lists. The build runs this file again
# as a script, to write the C++.
if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(path IN LISTS files)
    file(READ ${path} source)
    cmake_path(GET path STEM name)
    string(APPEND entries "{\"${name}\", R\"embedded(${source})embedded\"},\n")
  endforeach()
  file(WRITE ${output} "#include \"backends/program.hpp\"
std::span<const nearmost::BuiltIn> nearmost::built_in_${backend}() {
static constexpr BuiltIn kAll[] = {\n${entries}};\nreturn kAll;\n}\n")
  return()
endif()

function(nearmost_embed backend)
  set(output ${PROJECT_BINARY_DIR}/built_in_${backend}.cpp)
  add_custom_command(OUTPUT ${output} DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE} VERBATIM
    COMMAND ${CMAKE_COMMAND} -Dbackend=${backend} "-Dfiles=${ARGN}" -Doutput=${output}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE})
  target_sources(nearmost PRIVATE ${output})
endfunction()
