// Each path of the sweep templates, against the recurrence's definition on the CPU in float64.
// The sizes are the least that reach a path, because `make check-races` simulates every thread.
#include "backends/gpu/sweep/grid_tiling.h"
#include "backends/gpu/sweep/small_device.h"
#include "core/vectors.h"
#include "runtime/explain.h"
#include "support/decompositions.h"
#include "support/devices.h"

namespace tindra::gpu {
namespace {

using testing::SweepTemplate;

struct Layer {
  bool is_lstm = true;
  int64_t units = 0, batch = 3, steps = 3;
  bool both_directions = false;
};

struct Limits {
  int multiprocessors = 1, warp_width = 32, threads = 256, shared_bytes = 32 << 10, registers = 128;
};

// Every result of the layer, and the gradients of half their sum of squares. The arguments
// are the inputs, the weights, the initial states and the mask.
Arrays results_and_gradients(const Layer& layer, const Arrays& arguments) {
  const auto f = [&](const Arrays& a) {
    Arrays results;
    for (int backwards = 0; backwards <= layer.both_directions; ++backwards) {
      const auto result = (layer.is_lstm ? nn::lstm : nn::gru)(
          a[0], {a[1], a[2], a[3]}, {arguments.back() > 0, part(a, 4), backwards == 1});
      extend(results, joined(Arrays{result.sequence}, result.state));
    }
    return results;
  };
  const Arrays floats = part(arguments, 0, arguments.size() - 1);
  const Differentiated all = vjp(f, floats, f(floats));
  return joined(all.values, all.gradients);
}

// Runs a program once. All that it may write starts as NaN, so reading it first spoils a result.
std::vector<std::vector<double>> run(runtime::Executable& program, backend::Device& device,
                                     const Arrays& arguments, const Arrays& results) {
  device.finish_preparing();
  program.load();
  backend::Queue& queue = device.queue();
  std::vector<backend::Address> buffers;
  const auto add = [&](const std::vector<double>& values) {
    buffers.push_back({queue.allocate(8 * std::ssize(values))});
    queue.upload(buffers.back(), values.data(), 8 * std::ssize(values));
  };
  for (const Array& argument : arguments) add(testing::values_of(argument));
  std::vector<std::vector<double>> got;
  for (const Array& result : results) add(got.emplace_back(result.size(), NAN));
  add(std::vector<double>(ceil_div(program.arena_bytes(), 8), NAN));
  program.launch(program.bind(part(buffers, 0, buffers.size() - 1), buffers.back()),
                 buffers.back());
  for (std::size_t i = 0; i < got.size(); ++i)
    queue.download(got[i].data(), buffers[arguments.size() + i], 8 * std::ssize(got[i]));
  for (const backend::Address& buffer : buffers) queue.release(buffer.base);
  return got;
}

class SweepTemplates : public ::testing::Test {
 protected:
  struct Pass {
    std::string method;
    int64_t launches;
    std::size_t sweeps_in_launch;
    // Only on the grid.
    int64_t blocks = 0;
    GridTile tile{};

    [[nodiscard]] bool says(std::string_view words) const {
      return method.find(words) != method.npos;
    }
    [[nodiscard]] int64_t tiles() const { return tile.across * tile.splits; }
  };

  void SetUp() override {
    try {
      if (!kOpenClKind.open(0)->properties().has_float64) GTEST_SKIP() << "opencl:0 has no float64";
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  // Compares the layer with its definition, and returns how each sweep ran.
  std::vector<Pass> check(SweepTemplate only, const Limits& limits, const Layer& layer) {
    const auto device =
        testing::small_device({.name = "a small device",
                               .launch_cost = 1 << 20,
                               .multiprocessors = limits.multiprocessors,
                               .warp_width = limits.warp_width,
                               .max_block_threads = limits.threads,
                               .shared_bytes = limits.shared_bytes,
                               .registers_per_block = limits.threads * limits.registers * 4,
                               .registers_per_thread = limits.registers},
                              only);
    const Arrays given = arguments(layer);
    Arrays parameters;
    for (const Array& x : given) parameters.push_back(placeholder(x.shape(), x.dtype()));
    const Arrays results = results_and_gradients(layer, parameters);
    runtime::Executable program({nodes_of(parameters), nodes_of(results)}, {}, *device);
    const auto got = run(program, *device, given, results);
    const Arrays expected = testing::by_decomposition(results_and_gradients(layer, given));
    evaluate(expected);
    for (std::size_t i = 0; i < got.size(); ++i)
      EXPECT_TRUE(testing::is_close(got[i], testing::values_of(expected[i]))) << "result " << i;

    explanation_ = runtime::explain("", program, {}).details;
    std::vector<Pass> found = passes(program, device->properties());
    EXPECT_EQ(found.size(), layer.both_directions ? 4 : 2);
    for (const Pass& pass : found) EXPECT_EQ(pass.blocks > 0, only == SweepTemplate::Grid);
    return found;
  }

  void TearDown() override {
    if (HasFailure()) std::fputs(explanation_.c_str(), stdout);
  }

 private:
  static std::vector<Pass> passes(const runtime::Executable& program,
                                  const backend::DeviceProperties& properties) {
    std::vector<Pass> found;
    for (const auto& launch : program.launch_list()) {
      for (const backend::Part& part : launch.parts) {
        if (!part.method.starts_with("forward") && !part.method.starts_with("backward")) continue;
        Pass pass{part.method, launch.kernel->launches, launch.parts.size()};
        if (const std::size_t at = part.method.find("over "); at != std::string::npos) {
          pass.blocks = std::stoi(part.method.substr(at + 5));
          pass.tile =
              tile_grid(Sweep(*part.task->node), pass.blocks, false, properties).tiles.at(0);
        }
        found.push_back(pass);
      }
    }
    return found;
  }

  Array noise(const Shape& shape, double scale = 1) {
    std::vector<double> values(zeros(shape).size());
    for (double& value : values) value = std::normal_distribution(0.0, scale)(generator_);
    return {values, shape};
  }

  // Row 0 is full, row 1 empty, and the rest have holes. Rows from 64 on lack their last step, so
  // that their band ends before the first.
  Array mask(const Layer& layer) {
    std::vector<double> kept;
    for (int64_t row = 0; row < layer.batch; ++row) {
      for (int64_t step = 0; step < layer.steps; ++step) {
        const bool is_cut = row == 1 || (row >= kGridRows && step == layer.steps - 1);
        kept.push_back(row == 0 || (!is_cut && (row == 2 ? step != 1 : generator_() % 3 > 0)));
      }
    }
    return {kept, {layer.batch, layer.steps}};
  }

  Arrays arguments(const Layer& layer) {
    const int64_t width = (layer.is_lstm ? 4 : 3) * layer.units;
    Arrays all{noise({layer.batch, layer.steps, 2}), noise({2, width}, 0.5),
               noise({layer.units, width}, 1 / std::sqrt(layer.units)),
               noise(layer.is_lstm ? Shape{width} : Shape{2, width})};
    for (int i = 0; i <= layer.is_lstm; ++i) all.push_back(noise({layer.batch, layer.units}));
    all.push_back(mask(layer));
    return all;
  }

  DeviceScope cpu_{Device("cpu")};
  std::mt19937 generator_{7};
  std::string explanation_;
};

TEST_F(SweepTemplates, RowWithWeightsInRegistersSharedMemoryAndStreamed) {
  for (const Pass& pass : check(SweepTemplate::Row, {.threads = 64, .shared_bytes = 16 << 10},
                                {.units = 27, .steps = 11}))
    EXPECT_TRUE(pass.says("registers and shared memory, the rest streamed"));
}

TEST_F(SweepTemplates, RowInBothDirectionsWithWavefrontsOf64) {
  for (const Pass& pass : check(SweepTemplate::Row, {.warp_width = 64, .registers = 256},
                                {.is_lstm = false, .units = 9, .both_directions = true})) {
    EXPECT_TRUE(pass.method.ends_with("weights in registers"));
    EXPECT_EQ(pass.sweeps_in_launch, 2);
  }
}

TEST_F(SweepTemplates, GridInOneLaunchWithResidentWeights) {
  for (const Pass& pass : check(SweepTemplate::Grid, {}, {.units = 7})) {
    EXPECT_EQ(pass.launches, 1);
    EXPECT_TRUE(pass.says("weights in shared memory"));
  }
}

TEST_F(SweepTemplates, GridInOneLaunchWithPartlyResidentWeights) {
  const std::vector<Pass> all = check(SweepTemplate::Grid, {}, {.units = 19});
  for (const Pass& pass : all) EXPECT_EQ(pass.launches, 1);
  // The backward pass has the deeper matrix.
  EXPECT_GT(all.at(1).tile.resident, 0);
  EXPECT_LT(all.at(1).tile.resident, all.at(1).tile.chunks);
}

TEST_F(SweepTemplates, GridWithALaunchForEachTickAndMoreTilesThanBlocks) {
  const std::vector<Pass> all = check(SweepTemplate::Grid, {.multiprocessors = 2, .warp_width = 64},
                                      {.units = 65, .steps = 2});
  for (const Pass& pass : all) EXPECT_GT(pass.launches, 2 * 2);
  EXPECT_GT(all.at(0).tiles(), all.at(0).blocks);
  EXPECT_GT(all.at(1).tile.splits, 1);
}

TEST_F(SweepTemplates, GridInBothDirectionsSharesItsLaunches) {
  for (const Pass& pass :
       check(SweepTemplate::Grid, {.multiprocessors = 4}, {.units = 5, .both_directions = true})) {
    EXPECT_EQ(pass.sweeps_in_launch, 2);
    EXPECT_EQ(pass.blocks, 2);
  }
}

TEST_F(SweepTemplates, GridWithTwoTeamsOnThreeRaggedBands) {
  for (const Pass& pass : check(SweepTemplate::Grid, {.multiprocessors = 2},
                                {.is_lstm = false, .units = 3, .batch = 2 * kGridRows + 3}))
    EXPECT_EQ(pass.blocks / pass.tiles(), 2);
}

}  // namespace
}  // namespace tindra::gpu
