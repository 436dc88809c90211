#include "backends/gpu/cuda/api.h"

#include <gtest/gtest.h>

#include <optional>

#include "backends/gpu/cuda/cublas.h"
#include "backends/gpu/cuda/cudnn.h"
#include "backends/gpu/cuda/cufft.h"
#include "backends/gpu/cuda/cusolver.h"
#include "backends/gpu/cuda/nvrtc.h"

#include "support/abi.h"
#include "support/messages.h"
#include "tindra/error.h"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublasLt.h>)
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>
#define HAS_CUDA_HEADERS
#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>
#endif
#if __has_include(<cufftXt.h>) && __has_include(<cusolverDn.h>)
#include <cufftXt.h>
#include <cusolverDn.h>
#define HAS_MATH_HEADERS
#endif
#endif

// This file stays outside our namespaces, so that an unqualified constant is NVIDIA's.
namespace {

namespace ours = tindra::gpu::cuda;
namespace streams = tindra::gpu::streams;
using ours::Algorithm, ours::ConditionalNode, ours::Handle, ours::Heuristic, ours::LaunchConfig,
    ours::Pointer, ours::StoredMatrix;
using tindra::testing::throws_saying;

TEST(CudaDeclarations, MatchNvidiasHeaders) {
#ifdef HAS_CUDA_HEADERS
#define CHECK_CONSTANT(name, value) EXPECT_EQ(static_cast<long>(name), value) << #name;
  TINDRA_CUDA_CONSTANTS(CHECK_CONSTANT)
  TINDRA_CUBLAS_CONSTANTS(CHECK_CONSTANT)
  EXPECT_EQ(NVRTC_SUCCESS, 0);

// cuda.h renames a function to its current symbol with a macro.
#define SPELLING(name) #name
#define CHECK_VERSIONED(name, suffix, ...)    \
  EXPECT_STREQ(SPELLING(name), #name suffix); \
  EXPECT_SAME_SIGNATURE(name, int, __VA_ARGS__)
  TINDRA_CUDA_FUNCTIONS(CHECK_VERSIONED)
#if CUDA_VERSION >= 13000
  TINDRA_CUDA_LOOP_FUNCTIONS(CHECK_VERSIONED)
  EXPECT_EQ(sizeof(ConditionalNode), sizeof(CUgraphNodeParams));
  EXPECT_EQ(offsetof(ConditionalNode, condition), offsetof(CUgraphNodeParams, conditional.handle));
  EXPECT_EQ(offsetof(ConditionalNode, context), offsetof(CUgraphNodeParams, conditional.ctx));
#endif
#define CHECK_FUNCTION(name, ...) CHECK_VERSIONED(name, "", __VA_ARGS__)
  TINDRA_NVRTC_FUNCTIONS(CHECK_FUNCTION)
  TINDRA_CUBLAS_FUNCTIONS(CHECK_FUNCTION)
  EXPECT_SAME_SIGNATURE(cuEventElapsedTime, int, float*, Handle, Handle)
  EXPECT_SAME_SIGNATURE(cuDeviceGetUuid, int, void*, int)
  EXPECT_EQ(sizeof(CUuuid), 16);
  EXPECT_SAME_SIGNATURE(nvrtcGetErrorString, const char*, int)
  EXPECT_SAME_SIGNATURE(cublasLtGetStatusString, const char*, int)

  EXPECT_EQ(sizeof(streams::TensorMap), sizeof(CUtensorMap));
  EXPECT_EQ(sizeof(ours::LaunchAttribute), sizeof(CUlaunchAttribute));
  EXPECT_EQ(offsetof(ours::LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
  EXPECT_EQ(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
  EXPECT_EQ(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));

  using Theirs = cublasLtMatmulHeuristicResult_t;
  EXPECT_EQ(sizeof(Algorithm), sizeof(cublasLtMatmulAlgo_t));
  EXPECT_EQ(sizeof(Heuristic), sizeof(Theirs));
  EXPECT_EQ(alignof(Heuristic), alignof(Theirs));
  EXPECT_EQ(offsetof(Heuristic, algorithm), offsetof(Theirs, algo));
  EXPECT_EQ(offsetof(Heuristic, workspace_bytes), offsetof(Theirs, workspaceSize));
  EXPECT_EQ(offsetof(Heuristic, status), offsetof(Theirs, state));
#else
  GTEST_SKIP() << "the CUDA toolkit's headers are not installed";
#endif
}

TEST(CudaDeclarations, MatchCudnnsHeader) {
#ifdef CUDNN_MAJOR
  // Later releases take a description of the card in place of a handle, but still take that too.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  TINDRA_CUDNN_CONSTANTS(CHECK_CONSTANT)
#pragma GCC diagnostic pop
  TINDRA_CUDNN_FUNCTIONS(CHECK_FUNCTION)
  EXPECT_SAME_SIGNATURE(cudnnGetErrorString, const char*, int)
#else
  GTEST_SKIP() << "cuDNN's headers are not installed";
#endif
}

TEST(CudaDeclarations, MatchTheHeadersOfCufftAndCusolver) {
#ifdef HAS_MATH_HEADERS
  TINDRA_CUFFT_CONSTANTS(CHECK_CONSTANT)
  TINDRA_CUSOLVER_CONSTANTS(CHECK_CONSTANT)
  TINDRA_CUFFT_FUNCTIONS(CHECK_FUNCTION)
  TINDRA_CUSOLVER_FUNCTIONS(CHECK_FUNCTION)
#else
  GTEST_SKIP() << "the headers of cuFFT and cuSOLVER are not installed";
#endif
}

TEST(CudaToolkit, SuitsTheCardAndTheDriver) {
  EXPECT_EQ(ours::toolkit_versions({90, 13}), (std::vector{13, 12}));
  EXPECT_EQ(ours::toolkit_versions({90, 12}), std::vector{12});
  EXPECT_EQ(ours::toolkit_versions({61, 13}), std::vector{12});
}

TEST(Nvrtc, SaysWhatToInstallForAnUnknownArchitecture) {
  EXPECT_TRUE(throws_saying<tindra::DeviceError>(
      [] {
        const ours::Nvrtc compiler({990, 13});
      },
      {"sm_990", "pip install"}));
}

TEST(Nvrtc, CompilesWithoutAGpuAndReportsMistakes) {
  std::optional<ours::Nvrtc> compiler;
  try {
    compiler.emplace(ours::Target{90, 13});
  } catch (const tindra::DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const std::string cubin =
      compiler->compile("extern \"C\" __global__ void halve(float* x) { *x = expf(*x) / 2; }");
  EXPECT_TRUE(cubin.starts_with("\177ELF"));
  EXPECT_NE(cubin.find("halve"), std::string::npos);
  EXPECT_TRUE(throws_saying<tindra::DeviceError>(
      [&] { return compiler->compile("__global__ void f() { no_such_name = 1; }"); },
      {"no_such_name"}));
}

TEST(Cublas, ReadsEitherOrderOfAMatrix) {
  EXPECT_EQ(ours::stored_matrix(3, 5, {0, 8, 1}), (StoredMatrix{5, 3, 8, false}));
  EXPECT_EQ(ours::stored_matrix(3, 5, {0, 1, 4}), (StoredMatrix{3, 5, 4, true}));
  // Vectors, whose unused stride may be anything.
  EXPECT_EQ(ours::stored_matrix(1, 5, {0, 0, 1}), (StoredMatrix{5, 1, 5, false}));
  EXPECT_EQ(ours::stored_matrix(1, 5, {0, 0, 7}), (StoredMatrix{1, 5, 7, true}));
  EXPECT_EQ(ours::stored_matrix(3, 1, {0, 2, 0}), (StoredMatrix{1, 3, 2, false}));
  EXPECT_THROW(ours::stored_matrix(3, 5, {0, 10, 2}), tindra::ValueError);
}

}  // namespace
