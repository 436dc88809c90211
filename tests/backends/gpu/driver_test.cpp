// What every driver must do, on the first device of each one that is present.
#include "backends/gpu/driver.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <thread>

#include "array/device_choice.h"
#include "backends/gpu/kernel_library.h"
#include "core/text.h"
#include "support/environment.h"
#include "support/messages.h"

namespace tindra::gpu {
namespace {

using backend::Address;
using testing::throws_saying;

// x = x * scale + shift, with the two as words.
constexpr std::string_view kCudaAffine = R"(
struct Words { unsigned w[2]; };
extern "C" __global__ void KERNEL_NAME(float* x, Words words) {
  x += blockIdx.x * blockDim.x + threadIdx.x;
  *x = *x * __uint_as_float(words.w[0]) + __uint_as_float(words.w[1]);
})";
constexpr std::string_view kOpenClAffine = R"(
__kernel void KERNEL_NAME(__global char* base, long offset, __constant uint* words
#ifdef ON_LLVMPIPE
                          , __global uint* loop_check
#endif
) {
  __global float* x = (__global float*)(base + offset) + get_global_id(0);
  *x = *x * as_float(words[0]) + as_float(words[1]);
})";

class DriverTest : public ::testing::TestWithParam<const char*> {
 protected:
  static constexpr int kThreads = 32;

  void SetUp() override {
    try {
      name = resolve_device_name(GetParam());
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    open();
  }
  void TearDown() override { close(); }

  void open() {
    driver = open_driver(name);
    library = std::make_unique<KernelLibrary>(*driver, "");
  }
  void close() {
    for (void* base : std::exchange(buffers_, {})) driver->release(base);
    library.reset();
    driver.reset();
  }

  template <class T>
  Address put(const std::vector<T>& values) {
    const auto bytes = static_cast<std::int64_t>(values.size() * sizeof(T));
    const Address address{buffers_.emplace_back(driver->allocate(bytes))};
    driver->upload(address, values.data(), bytes);
    return address;
  }
  template <class T>
  std::vector<T> get(Address address, std::int64_t count) {
    std::vector<T> values(count);
    driver->download(values.data(), address, count * std::int64_t{sizeof(T)});
    return values;
  }

  std::unique_ptr<Launcher> affine(float scale, float shift, int blocks = 1,
                                   int threads = kThreads) {
    const bool is_cuda = driver->language() == Language::Cuda;
    const FunctionHandle& function =
        library->request("affine", std::string(is_cuda ? kCudaAffine : kOpenClAffine));
    compiled += library->build();
    return driver->launcher(function, {blocks, threads},
                            {std::bit_cast<unsigned>(scale), std::bit_cast<unsigned>(shift)});
  }
  static std::vector<float> block_of(float value) { return std::vector<float>(kThreads, value); }

  template <class T>
  void check_products(DType dtype);

  std::string name;
  std::unique_ptr<Driver> driver;
  std::unique_ptr<KernelLibrary> library;
  std::int64_t compiled = 0;

 private:
  testing::TemporaryFolder cache_;
  testing::ScopedVariable cache_variable_{"TINDRA_CACHE_DIR", cache_.path().c_str()};
  std::vector<void*> buffers_;
};

TEST_P(DriverTest, ReportsPlausibleProperties) {
  const backend::DeviceProperties& properties = driver->properties();
  EXPECT_EQ(properties.name, name);
  EXPECT_GE(properties.memory, 64 << 20);
  EXPECT_GE(properties.max_block_threads, 64);
  EXPECT_EQ(properties.max_block_threads % properties.warp_width, 0);
  EXPECT_GE(properties.shared_bytes, 16 << 10);
}

TEST_P(DriverTest, MovesDataAtOffsetsInOrder) {
  const Address a = put<int>({1, 2, 3, 4, 5, 6});
  const Address b = put<int>({0, 0, 0, 0});
  driver->copy(b + 4, a + 12, 8);
  int value = 9;
  driver->upload(a + 12, &value, 4);
  value = -1;
  driver->copy(a, a + 16, 8);
  driver->copy(a, b, 0);
  driver->upload(a, &value, 0);
  EXPECT_EQ(get<int>(b, 4), (std::vector{0, 4, 5, 0}));
  EXPECT_EQ(get<int>(a + 4, 4), (std::vector{6, 3, 9, 5}));
}

TEST_P(DriverTest, UploadsMoreThanItsStagingHolds) {
  std::vector<int> values((18 << 20) + 3);
  std::iota(values.begin(), values.end(), 0);
  put<char>({1});
  // The copy is freed as soon as the upload returns.
  const Address address = put(std::vector(values));
  EXPECT_TRUE(get<int>(address, std::ssize(values)) == values);
}

TEST_P(DriverTest, RefusesTooMuchMemoryAndCarriesOn) {
  EXPECT_EQ(driver->allocate(driver->properties().memory + 1), nullptr);
  EXPECT_EQ(driver->allocate(std::int64_t{1} << 50), nullptr);
  EXPECT_EQ(get<int>(put<int>({7}), 1), std::vector{7});
}

TEST_P(DriverTest, KeepsTheArgumentsOfLaunchersThatShareAKernel) {
  const Address x = put(std::vector<float>(std::size_t{2} * kThreads, 1));
  const Address second_half = x + std::int64_t{4} * kThreads;
  const auto double_all = affine(2, 0, 2);
  const auto add_three = affine(1, 3);
  for (int i = 0; i < 2; ++i) {
    double_all->launch({&x, 1});
    add_three->launch({&second_half, 1});
    driver->throttle();
  }
  affine(0, 0, 0)->launch({&x, 1});
  EXPECT_EQ(get<float>(x, kThreads), block_of(4));
  EXPECT_EQ(get<float>(second_half, kThreads), block_of(13));
}

TEST_P(DriverTest, RoundsAProductBeforeAddingToIt) {
  // The exact square is 1 + 2^-11 + 2^-24, whose last term only a fused multiply-add keeps.
  const float root = 1 + std::ldexp(1.0F, -12);
  const Address x = put(block_of(root));
  affine(root, -(1 + std::ldexp(1.0F, -11)))->launch({&x, 1});
  EXPECT_EQ(get<float>(x, kThreads), block_of(0));
}

TEST_P(DriverTest, RunsCachedKernelsAfterReopening) {
  affine(1, 1);
  close();
  open();
  const Address x = put(block_of(1));
  affine(5, 1)->launch({&x, 1});
  EXPECT_EQ(get<float>(x, kThreads), block_of(6));
  EXPECT_EQ(compiled, 1);
}

TEST_P(DriverTest, ExplainsWhatItCannotBuildOrLaunch) {
  library->request("broken", "void KERNEL_NAME() { no_such_name = 1; }");
  EXPECT_TRUE(throws_saying<DeviceError>([&] { library->build(); }, {"no_such_name", "broken_"}));
  EXPECT_THROW(driver->load(std::string(4096, 'x'), {"affine"}), DeviceError);
  EXPECT_TRUE(
      throws_saying<DeviceError>([&] { affine(1, 1, 1, 1 << 16); }, {"affine", "65536 threads"}));
}

TEST_P(DriverTest, WorksFromAnotherThread) {
  Address x;
  std::thread([&] {
    x = put(block_of(2));
    affine(3, 1)->launch({&x, 1});
  }).join();
  EXPECT_EQ(get<float>(x, kThreads), block_of(7));
}

TEST_P(DriverTest, ReplaysWhatItRecorded) {
  const Address x = put(block_of(0));
  const Address y = put(block_of(0));
  const auto add_one = affine(1, 1);
  void* spare = driver->allocate(1);
  bool was_called = false;
  auto recording = driver->record([&] {
    was_called = true;
    add_one->launch({&x, 1});
    driver->release(std::exchange(spare, nullptr));
    driver->copy(y, x, std::int64_t{4} * kThreads);
  });
  driver->release(spare);
  ASSERT_EQ(was_called, recording != nullptr);
  if (!recording) GTEST_SKIP() << name << " cannot record";

  EXPECT_THROW(driver->record([&] {
    add_one->launch({&x, 1});
    driver->synchronize();
  }),
               DeviceError);
  EXPECT_EQ(get<float>(x, kThreads), block_of(0));
  for (int i = 0; i < 3; ++i) recording->replay();
  recording.reset();
  EXPECT_EQ(get<float>(y, kThreads), block_of(3));
}

TEST_P(DriverTest, TellsAForkedChildToUseSpawn) {
  const Address x = put(block_of(1));
  const auto add_one = affine(1, 1);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    const auto is_refused = [](const auto& use) {
      return throws_saying<DeviceError>(use, {"spawn"});
    };
    const bool all_refused = is_refused([&] {
                               add_one->launch({&x, 1});
                             }) &&
                             is_refused([&] { get<float>(x, 1); }) &&
                             is_refused([&] { driver->allocate(1); }) &&
                             is_refused([&] { open_driver(name); });
    close();
    _exit(all_refused ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  add_one->launch({&x, 1});
  EXPECT_EQ(get<float>(x, kThreads), block_of(2));
}

// Every product here is exact in float32, and the 12 bits of each element of `a` are not in TF32.
template <class T>
void DriverTest::check_products(DType dtype) {
  constexpr std::int64_t batch = 2, m = 40, n = 24, k = 64;
  std::vector<T> a(batch * m * k + 1), b(k * n + 1);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = static_cast<T>(2049 + 2 * (i % 61));
  for (std::size_t i = 0; i < b.size(); ++i) b[i] = static_cast<T>(i % 7) - 3;
  const Address a_place = put(a), b_place = put(b), result = put(std::vector<T>(batch * m * n));

  for (int variant = 0; variant < 8; ++variant) {
    const Shape sa = variant & 1 ? Shape{m * k, 1, m} : Shape{m * k, k, 1};
    const Shape sb = variant & 2 ? Shape{0, 1, k} : Shape{0, n, 1};
    const std::int64_t skip = variant >> 2;
    std::vector<T> expected(batch * m * n);
    for (std::int64_t at = 0; at < std::ssize(expected); ++at) {
      for (std::int64_t i = 0; i < k; ++i) {
        expected[at] += a[skip + at / (m * n) * sa[0] + at / n % m * sa[1] + i * sa[2]] *
                        b[skip + i * sb[1] + at % n * sb[2]];
      }
    }
    const auto plan =
        driver->vendor_matmul({dtype, batch, m, n, k, sa, sb}, skip ? sizeof(T) : 256);
    const Address workspace = put(std::vector<char>(plan->workspace_bytes() + 1));
    const std::int64_t offset = skip * std::int64_t{sizeof(T)};
    const auto work = [&] {
      plan->launch(std::array{a_place + offset, b_place + offset}, result, workspace);
    };
    if (const auto recording = driver->record(work)) {
      recording->replay();
    } else {
      work();
    }
    EXPECT_EQ(get<T>(result, std::ssize(expected)), expected) << "variant " << variant;
  }
}

TEST_P(DriverTest, MultipliesMatricesOfEitherOrderAtFullPrecision) {
  if (const std::string refusal = driver->library_refusal(Library::Matmul); !refusal.empty()) {
    GTEST_SKIP() << refusal;
  }
  check_products<float>(DType::Float32);
  check_products<double>(DType::Float64);
}

INSTANTIATE_TEST_SUITE_P(Drivers, DriverTest, ::testing::Values("cuda", "opencl"),
                         [](const auto& test) { return std::string(test.param); });

}  // namespace
}  // namespace tindra::gpu
