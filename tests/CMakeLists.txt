if(CMAKE_CROSSCOMPILING)
  # Debian's package has the source beside the host's library.
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
  target_compile_options(gtest PRIVATE -O0)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

function(add_tests name)
  add_executable(${name})
  # Optimising the tests themselves would take longer than it saves.
  add_batches(${name} -O0 ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src .)
  target_link_libraries(${name} PRIVATE tindra::tindra GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB hip_sources CONFIGURE_DEPENDS backends/gpu/hip/*_test.cpp)
list(REMOVE_ITEM sources ${hip_sources})
set(workloads ${PROJECT_SOURCE_DIR}/cli/bench)
add_tests(tindra_tests ${sources})
target_sources(tindra_tests PRIVATE ${workloads}/training_workloads.cpp ${workloads}/sampling_workloads.cpp)
target_compile_options(tindra_tests PRIVATE -O0)
target_include_directories(tindra_tests PRIVATE ${PROJECT_SOURCE_DIR}/cli)
# Debian's hiprtc and PoCL register the same options with LLVM, which aborts a process that has both.
add_tests(tindra_hip_tests ${hip_sources})

if(CMAKE_CROSSCOMPILING)
  # These run their commands in the emulator.
  add_executable(tindra_vector_tests EXCLUDE_FROM_ALL backends/cpu/vector_kernels_test.cpp)
  target_link_libraries(tindra_vector_tests PRIVATE tindra_vector_kernels GTest::gtest_main)
  add_custom_target(test_vector_kernels COMMAND tindra_vector_tests USES_TERMINAL)
  add_custom_target(doctor COMMAND tindra_cli doctor --device=cpu USES_TERMINAL)
endif()

# A stand-in for ROCm that runs kernels on the host.
add_library(tindra_pretend_hip MODULE pretend_hip/compiler.cpp pretend_hip/runtime.cpp)
set_target_properties(tindra_pretend_hip PROPERTIES CXX_VISIBILITY_PRESET default)

# The C++ side of the tests in which models pass between Keras and C++.
add_executable(tindra_nn_driver nn/driver.cpp)
target_include_directories(tindra_nn_driver PRIVATE .)
target_compile_options(tindra_nn_driver PRIVATE -O0)
target_link_libraries(tindra_nn_driver PRIVATE tindra::tindra)

# Where NVIDIA's headers are present, a test compares our declarations with them.
find_path(TINDRA_CUDA_INCLUDE cublasLt.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(TINDRA_CUDA_INCLUDE)
  target_include_directories(tindra_tests SYSTEM PRIVATE ${TINDRA_CUDA_INCLUDE})
endif()

# scripts/fuzz builds these with Clang. They are listed here so that clang-tidy has their options.
file(GLOB fuzz_sources CONFIGURE_DEPENDS fuzz/*.cpp)
add_library(tindra_fuzzers OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
target_include_directories(tindra_fuzzers PRIVATE ${PROJECT_SOURCE_DIR}/src .)
target_link_libraries(tindra_fuzzers PRIVATE tindra::tindra)

# scripts/check-install builds this one. Here it only gets a compile command, for clang-tidy.
add_library(tindra_consumer OBJECT EXCLUDE_FROM_ALL install/consumer.cpp)
target_link_libraries(tindra_consumer PRIVATE tindra::tindra)
