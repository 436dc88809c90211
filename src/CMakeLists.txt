find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tindra STATIC ${sources})
add_library(tindra::tindra ALIAS tindra)
target_include_directories(tindra PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> PRIVATE .)
target_compile_features(tindra PUBLIC cxx_std_20)
target_compile_options(tindra PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(tindra PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
set_property(SOURCE core/version.cpp PROPERTY COMPILE_DEFINITIONS TINDRA_VERSION="${PROJECT_VERSION}")

# A unity build takes a folder at a time, so that a new file changes no other folder's batch.
set_target_properties(tindra PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
  cmake_path(RELATIVE_PATH source OUTPUT_VARIABLE path)
  cmake_path(GET path PARENT_PATH folder)
  string(MAKE_C_IDENTIFIER ${folder} group)
  set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
endforeach()

# The sampler's chain is compiled for the host, and kept as text for GPU kernels.
foreach(part state memory scale warmup trajectory)
  file(READ mcmc/chain/${part}.inc text)
  string(APPEND chain_text "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS mcmc/chain/${part}.inc)
endforeach()
file(CONFIGURE OUTPUT generated/mcmc/chain/text.h @ONLY
     CONTENT "#pragma once\nconstexpr const char* kText = R\"text(@chain_text@)text\";\n")
set_property(SOURCE mcmc/chain/chain.cpp PROPERTY INCLUDE_DIRECTORIES
             ${CMAKE_CURRENT_BINARY_DIR}/generated)

# The vector kernels are one source, built for each instruction set and chosen at run time.
# With the sanitizers, -O3 would triple their build time.
set(isa backends/cpu/isa)
set(vectorise $<$<NOT:$<CONFIG:Sanitize>>:-O3> -fopenmp-simd -fno-math-errno -fno-trapping-math
              -ffp-contract=fast -fno-strict-aliasing)
set_source_files_properties(${isa}/baseline.cpp ${isa}/avx2.cpp ${isa}/avx512.cpp
                            backends/cpu/running_totals.cpp
                            PROPERTIES COMPILE_OPTIONS "${vectorise}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE ${isa}/avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mfma)
  set_property(SOURCE ${isa}/avx512.cpp APPEND PROPERTY COMPILE_OPTIONS -mfma -mavx512f -mavx512dq
               -mavx512bw -mavx512vl -mprefer-vector-width=512)
else()
  set_source_files_properties(${isa}/avx2.cpp ${isa}/avx512.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
