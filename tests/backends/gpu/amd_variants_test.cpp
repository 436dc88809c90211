// The very kernels that AMD's cards get for the workloads, run through OpenCL.
#include <gtest/gtest.h>

#include "array/access.h"
#include "array/contexts.h"
#include "backends/cpu/device.h"
#include "backends/gpu/device.h"
#include "backends/gpu/driver_kinds.h"
#include "backends/gpu/hip/targets.h"
#include "bench/sampling.h"
#include "bench/training.h"
#include "core/text.h"
#include "core/vectors.h"
#include "nn/training/trainer.h"
#include "support/driver_with_properties.h"
#include "tindra/tindra.h"

namespace tindra::gpu {
namespace {

using cli::bench::Network;

// While `is_muted`, the programs that are compiled launch nothing.
class MutableDriver : public testing::DriverWithProperties {
 public:
  using DriverWithProperties::DriverWithProperties;

  std::unique_ptr<Launcher> launcher(FunctionHandle function, const Grid& grid,
                                     std::vector<std::uint32_t> words) override {
    struct Mute : Launcher {
      void launch(std::span<const backend::Address> /*buffers*/) override {}
    };
    return is_muted ? std::make_unique<Mute>()
                    : DriverWithProperties::launcher(function, grid, std::move(words));
  }

  std::vector<FunctionHandle> load(const std::string& binary,
                                   const std::vector<std::string>& names) override {
    for (const std::string& name : names) loaded += name + ' ';
    return DriverWithProperties::load(binary, names);
  }

  bool is_muted = false;
  std::string loaded;
};

using Variant = std::pair<std::string, std::string>;

class AmdVariants : public ::testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    backend::DeviceProperties properties = hip::properties_of_target(GetParam().first);
    properties.name = GetParam().first;
    properties.memory = std::int64_t{8} << 30;
    // These are HIP's own, and run on the stand-in for ROCm.
    properties.shuffle_lanes = 1;
    properties.has_device_fence = false;
    properties.matrix_cores = backend::MatrixCores::None;
    try {
      std::unique_ptr<Driver> real = kOpenClKind.open(0);
      if (real->properties().shared_bytes < properties.shared_bytes)
        GTEST_SKIP() << "opencl:0 has less local memory than the card";
      auto posing = std::make_unique<MutableDriver>(std::move(real), properties);
      driver = posing.get();
      id = add_device(make_device(std::move(posing)));
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  // From now on each kernel is also compared with the CPU by itself.
  void check_each_kernel() { context_of(id).reference = reference_.get(); }
  [[nodiscard]] Device card() const { return detail::Access::device(id); }

  MutableDriver* driver = nullptr;
  int id = 0;

 private:
  std::unique_ptr<backend::Device> reference_ = cpu::make_device();
};

using AmdTraining = AmdVariants;
using AmdSampling = AmdVariants;

// The weights and the optimizer's state, on the host.
Arrays state_of(const nn::Model& model) {
  const DeviceScope scope{Device("cpu")};
  Arrays values;
  for (const Variable& variable : joined(model.weights(), model.optimizer().variables()))
    values.push_back(astype(variable.value().to(Device("cpu")), DType::Float64));
  evaluate(values);
  return values;
}

// A full batch of long texts would take minutes. It is only compiled, and a few rows that are
// mostly padding are run, with the same sweeps.
TEST_P(AmdTraining, AStepAgreesWithTheCpu) {
  const auto& workload = *std::ranges::find(cli::bench::training_workloads(), GetParam().second,
                                            &cli::bench::TrainingWorkload::name);
  std::vector<Arrays> changes;
  for (const Device device : {Device("cpu"), card()}) {
    const DeviceScope on_host{Device("cpu")};
    nn::set_seed(0);
    const Network whole = workload.make(workload.batch_size);
    const nn::Model& model = whole.model;
    model.compile({workload.optimizer, Json::object({{"learning_rate", workload.learning_rate},
                                                     {"weight_decay", workload.weight_decay}})},
                  whole.loss, whole.metrics);
    nn::trainer_of(model).refresh();
    const Arrays before = state_of(model);
    Arrays batch{whole.x, whole.y};
    if (whole.sample_weight) batch.push_back(*whole.sample_weight);
    evaluate(batch);
    const auto step = [&] {
      evaluate(batch);
      const DeviceScope scope(device);
      nn::trainer_of(model).train_on_batch(batch, 1);
    };
    const bool is_long = is_integer(whole.x.dtype());
    if (is_long && device == card()) {
      driver->is_muted = true;
      step();
      driver->is_muted = false;
    }
    if (is_long) {
      for (Array& x : batch)
        x = subscript(x, {Slice{.stop = std::max(2, driver->properties().multiprocessors / 32)}});
      batch[0] = where(arange(0, batch[0].shape()[1]) % 100 == 99, batch[0], 0);
    }
    driver->loaded.clear();
    if (device == card()) check_each_kernel();
    step();
    EXPECT_TRUE(!is_long || driver->loaded.find("sweep") == std::string::npos) << driver->loaded;
    Arrays& change = changes.emplace_back(state_of(model));
    for (std::size_t i = 0; i < change.size(); ++i) change[i] = change[i] - before[i];
  }
  const DeviceScope on_host{Device("cpu")};
  for (std::size_t i = 0; i < changes[0].size(); ++i) {
    EXPECT_LE(linalg::vector_norm(changes[1][i] - changes[0][i]).item<double>(),
              2e-3 * linalg::vector_norm(changes[0][i]).item<double>())
        << "variable " << i;
  }
}

// With the same random numbers, the first draws differ only by rounding.
TEST_P(AmdSampling, TheFirstDrawsAgreeWithTheCpu) {
  if (driver->compiler_identity().find("PoCL 5.") != std::string::npos)
    GTEST_SKIP() << "PoCL 5 miscompiles a chain of several threads, unlike 3.1, 6.0 and 7.1";
  const DeviceScope on_host{Device("cpu")};
  const auto posterior = std::ranges::find(cli::bench::sampling_workloads(), GetParam().second,
                                           &cli::bench::SamplingWorkload::name)
                             ->make();
  const auto sample = [&](Device device) {
    mcmc::Options options{
        .warmup = 0, .draws = 2, .device = device, .reporting = {.progress = false, .warn = false}};
    options.step_size = {1e-4};
    options.max_depth = 2;
    return mcmc::sample(posterior.log_density, posterior.parameters, options);
  };
  const mcmc::Fit ours = sample(card()), theirs = sample(Device("cpu"));
  for (const auto& [name, draws] : theirs.draws())
    EXPECT_LT(max(abs(ours.draws().at(name) - draws)).item<double>(), 1e-8) << name;
  EXPECT_GT(min(theirs.stats().at("acceptance_rate")).item<double>(), 0);
}

// Unless TINDRA_TEST_ALL is set, each workload on one target, so that each kind of card has one.
std::vector<Variant> variants(const std::vector<Variant>& sample) {
  if (!std::getenv("TINDRA_TEST_ALL")) return sample;
  std::vector<Variant> all;
  for (const char* target :
       {"gfx803", "gfx900", "gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"}) {
    for (const Variant& variant : sample) all.emplace_back(target, variant.second);
  }
  return all;
}

std::string name_of(const ::testing::TestParamInfo<Variant>& test) {
  return cat(test.param.first, '_', test.param.second);
}

INSTANTIATE_TEST_SUITE_P(For, AmdTraining,
                         ::testing::ValuesIn(variants({{"gfx803", "lstm"},
                                                       {"gfx1100", "gru"},
                                                       {"gfx942", "mlp"},
                                                       {"gfx906", "trivial"}})),
                         name_of);
INSTANTIATE_TEST_SUITE_P(For, AmdSampling,
                         ::testing::ValuesIn(variants({{"gfx900", "regression"}})), name_of);

}  // namespace
}  // namespace tindra::gpu
