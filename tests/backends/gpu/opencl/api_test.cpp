#include "backends/gpu/opencl/api.h"

#include <gtest/gtest.h>

#include "support/abi.h"

#if __has_include(<CL/cl_ext.h>)
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>
#endif

namespace {

TEST(OpenClDeclarations, MatchKhronossHeaders) {
#ifdef CL_TARGET_OPENCL_VERSION
  using tindra::gpu::opencl::Bits, tindra::gpu::opencl::Handle;
#define CHECK_CONSTANT(name, standard, value) \
  EXPECT_EQ(tindra::gpu::opencl::name, standard) << #standard;
  TINDRA_OPENCL_CONSTANTS(CHECK_CONSTANT)
#define CHECK_FUNCTION(Result, name, ...) EXPECT_SAME_SIGNATURE(name, Result, __VA_ARGS__)
  TINDRA_OPENCL_FUNCTIONS(CHECK_FUNCTION)
#else
  GTEST_SKIP() << "the OpenCL headers are not installed";
#endif
}

}  // namespace
