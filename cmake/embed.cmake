# Makes the text of source files, without their comments, available to a target as string constants.
#
# `folder/sort.cuh` becomes the header `folder/sort.cuh.h`, with the namespace `tindra::sort_cuh`. A
# line `//: kName` starts the constant kName, and code before the first such line is kText.
#
# The headers are written while configuring, so that clang-tidy and editors need no build.
function(embed_sources target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/generated)
  set(declare "inline constexpr std::string_view")
  foreach(source IN LISTS ARGN)
    file(READ ${source} text)
    string(REGEX REPLACE "\n//: (k[A-Za-z0-9]+)" "\n)text\";\n${declare} \\1 = R\"text(" text "${text}")
    set(text "${declare} kText = R\"text(\n${text})text\";")
    string(REGEX REPLACE " *//[^\n]*" "" text "${text}")
    # Neither blank lines nor the formatter's alignment of backslashes need be hashed or compiled.
    string(REGEX REPLACE "\n\n+" "\n" text "${text}")
    string(REGEX REPLACE " +\\\\\n" " \\\\\n" text "${text}")
    cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
    cmake_path(GET path FILENAME name)
    string(MAKE_C_IDENTIFIER ${name} name)
    file(CONFIGURE OUTPUT ${folder}/${path}.h @ONLY
         CONTENT "#pragma once\n#include <string_view>\nnamespace tindra::@name@ {\n@text@\n}\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
