#include "backends/gpu/cuda/nccl.h"

#include <gtest/gtest.h>

#include "support/abi.h"

#if __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace {

TEST(NcclDeclarations, MatchNvidiasHeader) {
#ifdef NCCL_MAJOR
  using tindra::gpu::cuda::NcclApi, tindra::testing::signature;
#define CHECK_CONSTANT(name, value) EXPECT_EQ(static_cast<long>(name), value) << #name;
  TINDRA_NCCL_CONSTANTS(CHECK_CONSTANT)
  const NcclApi ours{};
  EXPECT_EQ(signature(ours.get_version), signature(decltype(&ncclGetVersion){}));
  EXPECT_EQ(signature(ours.get_unique_id), signature(decltype(&ncclGetUniqueId){}));
  EXPECT_EQ(signature(ours.all_reduce), signature(decltype(&ncclAllReduce){}));
  EXPECT_EQ(signature(ours.describe), signature(decltype(&ncclGetErrorString){}));
  // This one takes the id by value.
  EXPECT_TRUE((std::is_same_v<decltype(&ncclCommInitRank),
                              ncclResult_t (*)(ncclComm_t*, int, ncclUniqueId, int)>));
  EXPECT_EQ(sizeof(NcclApi::Id), sizeof(ncclUniqueId));
  // And this one points to an enumeration.
  EXPECT_TRUE((std::is_same_v<decltype(&ncclCommGetAsyncError),
                              ncclResult_t (*)(ncclComm_t, ncclResult_t*)>));
  EXPECT_EQ(sizeof(ncclResult_t), sizeof(int));
#else
  GTEST_SKIP() << "nccl.h is not installed";
#endif
}

}  // namespace
