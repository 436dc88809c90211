// The kernels that a Hopper card would get, through NVRTC, which needs no card.
#include <gtest/gtest.h>

#include "array/access.h"
#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/device.h"
#include "core/text.h"
#include "core/vectors.h"
#include "ir/builder.h"
#include "ir/graph.h"
#include "runtime/executable.h"
#include "support/cardless_driver.h"

#include "tindra/tindra.h"

namespace tindra::gpu {
namespace {

const backend::DeviceProperties kHopper{.name = "cuda:0",
                                        .launch_cost = 1 << 20,
                                        .multiprocessors = 132,
                                        .warp_width = 32,
                                        .max_block_threads = 1024,
                                        .shared_bytes = 48 << 10,
                                        .more_shared_bytes = 179 << 10,
                                        .registers_per_block = 64 << 10,
                                        .registers_per_thread = 255,
                                        .runs_blocks_together = true,
                                        .has_tf32 = true};

class CudaKernels : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      const auto nvrtc = std::make_shared<cuda::Nvrtc>(cuda::Target{90, 13});
      device_ = make_device(testing::cardless_driver(kHopper, Language::Cuda,
                                                     [this, nvrtc](const std::string& source) {
                                                       sources_ += source;
                                                       return nvrtc->compile(source);
                                                     }));
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  struct Counts {
    int64_t compiled, launches, bytes;
  };

  Counts compile(const Arrays& parameters, const Arrays& results,
                 backend::CompileContext* context = nullptr) {
    const runtime::Executable executable({nodes_of(parameters), nodes_of(results)}, {}, *device_,
                                         context);
    return {device_->finish_preparing(), executable.launches(), executable.arena_bytes()};
  }

  Counts compile_lstm(int64_t batch, int64_t steps, backend::CompileContext* context = nullptr) {
    const Array ids = placeholder({batch, steps}, DType::Int32);
    Arrays weights;
    for (const Shape& shape : {Shape{23472, 32}, Shape{32, 400}, Shape{100, 400}, Shape{400}})
      weights.push_back(placeholder(shape, DType::Float32));
    const Arrays gradients = grad([&](const Arrays& w) {
      return Arrays{
          mean(nn::lstm(take(w[0], ids, 0), {w[1], w[2], w[3]}, {.mask = ids != 0}).output)};
    })(weights);
    weights.push_back(ids);
    return compile(weights, gradients, context);
  }

  // As one more shape of a compiled function.
  Counts retrace_lstm(backend::CompileContext& context, int64_t batch, int64_t steps) {
    context.earlier = context.kernels.size();
    return compile_lstm(batch, steps, &context);
  }

  void expect_in_sources(std::string_view text) const {
    EXPECT_NE(sources_.find(text), sources_.npos) << text;
  }

  std::unique_ptr<backend::Device> device_;
  std::string sources_;  // All that NVRTC was given.
};

TEST_F(CudaKernels, RunningTotalsOfAnyShapeShareTwoKernels) {
  const auto scan = [&](const Shape& shape) {
    const Array x = placeholder(shape, DType::Float32);
    return compile({x}, {cumulative_sum(x, 1)});
  };
  const Counts one_long_line = scan({1, 30'000'000, 1});
  EXPECT_EQ(one_long_line.compiled, 2);
  EXPECT_EQ(one_long_line.launches, 3);
  for (const Shape& shape : {Shape{1'000'000, 10, 1}, Shape{8, 100, 100'000}}) {
    const Counts many_lines = scan(shape);
    EXPECT_EQ(many_lines.compiled, 0);
    EXPECT_EQ(many_lines.launches, 1);
  }
}

TEST_F(CudaKernels, EveryPrimitiveCompilesForEveryType) {
  Arrays parameters, results;
  for (int type = 0; type <= static_cast<int>(DType::Float64); ++type) {
    const ir::Value x =
        node_of(parameters.emplace_back(placeholder({8}, static_cast<DType>(type))));
    ir::Value chain = x;
    for (const ir::OpInfo& info : ir::kOps) {
      const ir::Op op = info.op;
      if (!has(op, ir::kTabled) || !ir::in_domain(info.domain, x->dtype())) continue;
      if (info.arity == 3) {
        chain = ir::select(ir::cast(x, DType::Bool), chain, x);
      } else {
        chain =
            ir::cast(info.arity == 1 ? ir::unary(op, chain) : ir::binary(op, chain, x), x->dtype());
      }
    }
    results.push_back(array_of(
        ir::reduce(ir::Op::Max, ir::cast(ir::cast(chain, DType::Float32), x->dtype()), {0})));
  }
  EXPECT_GT(compile(parameters, results).compiled, 0);
}

// Widths that fill no whole tile, which also keeps the kernels small.
TEST_F(CudaKernels, AllPassesOfAttentionCompileForTensorCores) {
  const Array mask = placeholder({2, 1, 100, 100}, DType::Bool);
  const Array bias = placeholder({1, 3, 100, 100}, DType::Float32);
  const auto check = [&](DType dtype, const nn::AttentionOptions& options, const char* mma) {
    const Arrays inputs{placeholder({2, 100, 3, 8}, dtype), placeholder({2, 100, 3, 8}, dtype),
                        placeholder({2, 100, 3, 24}, dtype)};
    sources_.clear();
    compile(joined(inputs, Arrays{mask, bias}), grad([&](const Arrays& x) {
              return Arrays{sum(nn::attention(x[0], x[1], x[2], options))};
            })(inputs));
    expect_in_sources(mma);
    for (const char* pass : {"PASS = 0", "PASS = 1", "PASS = 2"}) expect_in_sources(pass);
  };
  check(DType::Float16, {.is_causal = true}, "m16n8k16.row.col.f32.f16.f16");
  check(DType::BFloat16, {.bias = bias, .mask = mask}, "m16n8k16.row.col.f32.bf16.bf16");
}

TEST_F(CudaKernels, ProductsOfBoth16BitTypesCompile) {
  for (const DType dtype : {DType::Float16, DType::BFloat16}) {
    const Array x = placeholder({32, 32}, dtype);
    compile({x}, {matmul(x, x)});
    expect_in_sources(cat("READ_RUN(RUN_a, u16, widen_", dtype));
    expect_in_sources(cat("narrow_", dtype, "(total"));
  }
}

TEST_F(CudaKernels, ALongerLstmTakesNoMoreLaunchesAndMemoryInProportion) {
  backend::CompileContext context;
  const Counts first = retrace_lstm(context, 128, 2384);
  const Counts longer = retrace_lstm(context, 128, 23840);
  EXPECT_GT(first.compiled, 0);
  EXPECT_LE(longer.compiled, 4);  // Loops over the ids and the mask, which now go in fours.
  EXPECT_LE(longer.launches, first.launches + 1);
  EXPECT_LT(first.bytes, 900 << 20);
  EXPECT_LE(longer.bytes, 10 * first.bytes);
}

TEST_F(CudaKernels, ShortBatchesAndOtherLengthsSeldomCompile) {
  backend::CompileContext context;
  const Counts first = retrace_lstm(context, 64, 200);
  int64_t compiled = 0;
  const auto meet = [&](int64_t batch, int64_t steps) {
    const Counts counts = retrace_lstm(context, batch, steps);
    compiled += counts.compiled;
    EXPECT_LE(counts.launches, first.launches + 4) << batch << " by " << steps;
  };
  for (int64_t batch = 63; batch >= 16; --batch) meet(batch, 200);
  for (int64_t steps = 50; steps < 800; steps += 13) meet(64, steps);
  EXPECT_LE(compiled, 20);  // For 106 shapes, of which the long ones skip masked steps.

  compiled = 0;
  for (const int64_t batch : {1, 2, 7, 10, 40, 512}) {
    for (const int64_t steps : {2, 9, 70, 600, 3000})
      compiled += retrace_lstm(context, batch, steps).compiled;
  }
  EXPECT_LE(compiled, 28);  // The longest products have tiles of their own.
}

}  // namespace
}  // namespace tindra::gpu
