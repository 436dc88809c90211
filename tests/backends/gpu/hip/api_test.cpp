#include "backends/gpu/hip/api.h"

#include <gtest/gtest.h>

#include "backends/gpu/hip/hiprtc.h"
#include "support/abi.h"
#include "support/messages.h"
#include "tindra/error.h"

#if __has_include(<hip/hip_runtime_api.h>)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
#include <hip/hip_runtime_api.h>
#endif
#if defined(HIP_VERSION) && __has_include(<hip/hiprtc.h>)
#include <hip/hiprtc.h>
#define HAS_HIPRTC_HEADER
#endif
#if __has_include(<amd_comgr/amd_comgr.h>)
#include <amd_comgr/amd_comgr.h>
#elif __has_include(<amd_comgr.h>)
#include <amd_comgr.h>
#endif

// This file stays outside our namespaces, so that an unqualified constant is AMD's.
namespace {

namespace ours = tindra::gpu::hip;
using ours::Handle;

#define CHECK_FUNCTION(name, ...) EXPECT_SAME_SIGNATURE(name, int, __VA_ARGS__)

TEST(HipDeclarations, MatchAmdsHeaders) {
#ifdef HIP_VERSION
#define CHECK_CONSTANT(name, value) EXPECT_EQ(static_cast<long>(name), value) << #name;
  TINDRA_HIP_CONSTANTS(CHECK_CONSTANT)
#define CHECK_MACRO(name, theirs, value) EXPECT_EQ((long)(theirs), ours::name) << #theirs;
  TINDRA_HIP_MACROS(CHECK_MACRO)
  TINDRA_HIP_FUNCTIONS(CHECK_FUNCTION)
  EXPECT_SAME_SIGNATURE(hipGetErrorName, const char*, int)
  EXPECT_SAME_SIGNATURE(hipDeviceGetUuid, int, void*, int)
  EXPECT_EQ(sizeof(hipUUID), 16);
  EXPECT_SAME_SIGNATURE(hipGetDeviceProperties, int, void*, int)

// From ROCm 6 on, a macro renames the function to its current symbol.
#define SPELLING(name) #name
#define SYMBOL_OF(name) SPELLING(name)
  const ours::PropertiesLayout layout = ours::properties_layout(HIP_VERSION_MAJOR);
  EXPECT_STREQ(layout.symbol, SYMBOL_OF(hipGetDeviceProperties));
  EXPECT_EQ(layout.bytes, sizeof(hipDeviceProp_t));
  EXPECT_EQ(layout.target_offset, offsetof(hipDeviceProp_t, gcnArchName));
  EXPECT_EQ(HIP_VERSION,
            HIP_VERSION_MAJOR * 10'000'000 + HIP_VERSION_MINOR * 100'000 + HIP_VERSION_PATCH);
#else
  GTEST_SKIP() << "HIP's headers are not installed";
#endif
}

TEST(HiprtcDeclarations, MatchAmdsHeader) {
#ifdef HAS_HIPRTC_HEADER
  TINDRA_HIPRTC_FUNCTIONS(CHECK_FUNCTION)
  EXPECT_EQ(HIPRTC_SUCCESS, 0);
#else
  GTEST_SKIP() << "hiprtc's header is not installed";
#endif
}

TEST(ComgrDeclarations, MatchAmdsHeader) {
#ifdef AMD_COMGR_API
#define CHECK_COMGR(name, ...) CHECK_FUNCTION(amd_comgr_##name, __VA_ARGS__)
  TINDRA_COMGR_FUNCTIONS(CHECK_COMGR)
  EXPECT_EQ(AMD_COMGR_DATA_KIND_EXECUTABLE, ours::kExecutableData);
  EXPECT_EQ(AMD_COMGR_STATUS_SUCCESS, 0);
#else
  GTEST_SKIP() << "comgr's header is not installed";
#endif
}

TEST(Hiprtc, ReportsMistakesAndRefusesAnUnknownTarget) {
  using tindra::testing::throws_saying;
  std::optional<ours::Hiprtc> compiler;
  try {
    compiler.emplace("gfx906");
  } catch (const tindra::DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  EXPECT_TRUE(throws_saying<tindra::DeviceError>(
      [&] { return compiler->compile("__global__ void f() { no_such_name = 1; }"); },
      {"no_such_name"}));
  EXPECT_TRUE(throws_saying<tindra::UnsupportedError>([] { ours::Hiprtc("gfx999"); },
                                                      {"gfx999", "gfx906"}));
}

}  // namespace
