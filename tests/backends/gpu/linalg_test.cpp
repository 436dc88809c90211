// The kernels of linear algebra, and the statements that go inside other kernels, against the CPU.
#include "backends/gpu/kernels/linalg.h"

#include "array/device_choice.h"
#include "backends/gpu/codegen/prelude.h"
#include "backends/gpu/cuda/nvrtc.h"
#include "backends/gpu/device.h"
#include "backends/gpu/kernel_library.h"
#include "core/vectors.h"
#include "runtime/executable.h"
#include "support/cardless_driver.h"
#include "support/devices.h"
#include "support/linalg.h"

namespace tindra::gpu {
namespace {

using testing::all_results, testing::comparable, testing::eliminations, testing::is_close;

constexpr int kThreads = 32;

// Both ways of solving, several passes, and more rows than threads.
ir::Values block_cases() {
  const ir::Value indefinite = testing::random_matrices({4, 3, 3}, 0.3, DType::Float64);
  return joined(eliminations(1, 1, 1), eliminations(2, 6, 20), eliminations(3, 14, 1),
                eliminations(1, 35, 1), ir::Values{ir::cholesky(indefinite)});
}

// One kernel that does each node in turn. Its buffers are each one's operands and results.
std::string block_kernel(const ir::Values& nodes) {
  std::string parameters, body;
  int count = 0;
  const auto declare = [&](const ir::Values& values) {
    std::vector<std::string> names;
    for (const ir::Value& value : values) {
      const std::string& name = names.emplace_back(cat('p', count++));
      parameters += cat("BUFFER(", type_name(value->dtype()), ", ", name, "), ");
      body += cat("BIND(", type_name(value->dtype()), ", ", name, ")\n");
    }
    return names;
  };
  for (const ir::Value& node : nodes) {
    const std::vector<std::string> operands = declare(node->inputs);
    const std::vector<std::string> results = declare(all_results(node));
    body += linalg_block_code(*node, operands, results, kThreads);
  }
  return cat("KERNEL(", kThreads, ") void ", KernelLibrary::kName, '(', parameters, "WORDS(1)) {\n",
             body, "}\n");
}

class LinalgKernels : public testing::OnEveryDevice {};
INSTANTIATE_TEST_SUITE_P(On, LinalgKernels, ::testing::Values("opencl", "cuda"),
                         [](const auto& test) { return std::string(test.param); });

TEST_P(LinalgKernels, AgreeWithTheCpu) {
  const auto results_on = [](const char* device) {
    const DeviceScope scope((Device(device)));
    // Teams left over in a block, a last tile in part, and a panel too tall for shared memory.
    ir::Values results = ir::lu(testing::random_matrices({1, 1300, 5}, 0, DType::Float64));
    for (const ir::Value& node : joined(eliminations(5, 7, 9), eliminations(2, 35, 17)))
      extend(results, all_results(node));
    evaluate(arrays_of(results));
    return results;
  };
  const ir::Values got = results_on(GetParam()), expected = results_on("cpu");
  for (std::size_t i = 0; i < got.size(); ++i)
    EXPECT_TRUE(is_close(comparable(got[i]), comparable(expected[i]))) << "result " << i;
}

TEST_P(LinalgKernels, BlockCodeAgreesWithTheCpu) {
  const std::unique_ptr<Driver> driver = open_driver(resolve_device_name(GetParam()));
  KernelLibrary library(*driver, prelude(driver->language(), true));
  const DeviceScope host(Device("cpu"));
  const ir::Values all = block_cases();
  // OpenCL allows a kernel only so many parameters.
  for (std::size_t first = 0; first < all.size(); first += 9) {
    const ir::Values nodes = part(all, first, 9);
    const FunctionHandle& function = library.request("linalg", block_kernel(nodes));
    library.build();
    ir::Values values;
    std::vector<backend::Address> buffers;
    for (const ir::Value& node : nodes) {
      for (const ir::Value& value : joined(node->inputs, all_results(node))) {
        values.push_back(value);
        buffers.push_back({driver->allocate(value->type.bytes())});
        if (std::ranges::count(node->inputs, value) == 0) continue;
        driver->upload(buffers.back(), testing::values_of(array_of(value)).data(),
                       value->type.bytes());
      }
    }
    driver->launcher(function, {1, kThreads}, {0})->launch(buffers);
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::vector<char> bytes(values[i]->type.bytes());
      driver->download(bytes.data(), buffers[i], std::ssize(bytes));
      driver->release(buffers[i].base);
      const Array got(bytes.data(), values[i]->shape(), values[i]->dtype());
      EXPECT_TRUE(is_close(comparable(node_of(got)), comparable(values[i])))
          << "buffer " << i << " of the kernel from node " << first;
    }
  }
}

TEST(LinalgOnHopper, CompilesAndAGaussianProcessTakesFewLaunches) {
  std::shared_ptr<cuda::Nvrtc> nvrtc;
  try {
    nvrtc = std::make_shared<cuda::Nvrtc>(cuda::Target{90, 13});
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  EXPECT_FALSE(nvrtc->compile(prelude(Language::Cuda, true) + block_kernel(block_cases())).empty());

  const backend::DeviceProperties properties{.name = "cuda:0",
                                             .launch_cost = 1 << 20,
                                             .multiprocessors = 132,
                                             .max_block_threads = 1024,
                                             .shared_bytes = 48 << 10};
  const auto device = make_device(testing::cardless_driver(
      properties, Language::Cuda,
      [nvrtc](const std::string& source) { return nvrtc->compile(source); }));
  const runtime::Executable small(testing::graph_of(eliminations(9, 3, 2, DType::Float32)), {},
                                  *device);
  const Arrays in{placeholder({16, 64, 64}, DType::Float64),
                  placeholder({16, 64, 1}, DType::Float64)};
  const Arrays gradient = grad([&](const Arrays& x) {
    const Array l = linalg::cholesky(x[0]);
    return Arrays{sum(square(linalg::solve_triangular(l, in[1]))) + sum(log(linalg::diagonal(l)))};
  })({in[0]});
  const runtime::Executable process({nodes_of(in), nodes_of(gradient)}, {}, *device);
  EXPECT_GT(device->finish_preparing(), 0);
  EXPECT_EQ(small.launches(), 2);
  EXPECT_LE(process.launches(), 9);
}

}  // namespace
}  // namespace tindra::gpu
