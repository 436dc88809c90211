find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS bindings/*.cpp)
if(NOT SKBUILD)
  set(symbols NOSTRIP)  # For profilers.
endif()
# STABLE_ABI takes effect where scikit-build's wheel.py-api asks for it, as `make wheel` does.
# NB_DOMAIN gives the module function types of its own, to which bindings/signatures.cpp adds.
nanobind_add_module(_core ${symbols} STABLE_ABI NB_DOMAIN tindra NB_SUPPRESS_WARNINGS)
add_batches(_core "" ${sources})
get_target_property(nanobind_library _core LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
set_target_properties(${nanobind_library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE tindra)

if(SKBUILD)
  set(folder ${CMAKE_CURRENT_BINARY_DIR})
  install(TARGETS _core LIBRARY DESTINATION tindra)
  install(FILES ${folder}/_core.pyi DESTINATION tindra)
else()
  # Beside the Python sources, so that PYTHONPATH=python finds a whole package.
  set(folder ${CMAKE_CURRENT_SOURCE_DIR}/tindra)
endif()
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})

add_custom_command(
  OUTPUT ${folder}/_core.pyi
  COMMAND Python::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/stubs/generate.py ${folder}
  DEPENDS _core stubs/generate.py stubs/patterns.txt tindra/_methods.py)
add_custom_target(stubs ALL DEPENDS ${folder}/_core.pyi)
