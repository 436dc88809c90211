find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(tindra_tests ${sources})
target_include_directories(tindra_tests PRIVATE ${PROJECT_SOURCE_DIR}/src .)
# Optimising the tests themselves would take longer than it saves.
target_compile_options(tindra_tests PRIVATE -O0 -Wall -Wextra -Wno-missing-field-initializers)
target_link_libraries(tindra_tests PRIVATE tindra::tindra GTest::gtest_main)

# Where NVIDIA's headers are present, a test compares our declarations with them.
find_path(TINDRA_CUDA_INCLUDE cublasLt.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(TINDRA_CUDA_INCLUDE)
  target_include_directories(tindra_tests SYSTEM PRIVATE ${TINDRA_CUDA_INCLUDE})
endif()

gtest_discover_tests(tindra_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
