#include "array/device_policy.h"

#include <gtest/gtest.h>

#include <map>

#include "core/text.h"
#include "support/messages.h"

namespace tindra {
namespace {

using gpu::Candidate, gpu::Vendor;
using testing::throws_saying;

const Candidate kSlowNvidia{"GTX", true, 1, Vendor::Nvidia};
const Candidate kFastNvidia{"H100", true, 9, Vendor::Nvidia};
const Candidate kAmd{"Radeon", true, 5, Vendor::Amd};
const Candidate kSlowAmd{"Ryzen's own", true, 1, Vendor::Amd};
const Candidate kPocl{"PoCL", false, 99};

struct FakeMachine final : Machine {
  std::map<std::string, std::string> variables;
  std::vector<Candidate> cuda, hip, opencl;
  int amd_cards = 0;
  std::map<std::string, std::string> refusals;
  bool has_node = true;
  bool has_nvrtc = true;
  int rank = 0;
  mutable std::string loaded, notices;

  std::optional<std::string> variable(const char* name) const override {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  }
  bool has_gpu_node() const override { return has_node; }
  int count_cards(Vendor vendor) const override { return vendor == Vendor::Amd ? amd_cards : 0; }
  std::vector<Candidate> candidates(std::string_view kind) const override {
    loaded += cat(kind, ' ');
    const std::vector<Candidate>& found = kind == "cuda" ? cuda : kind == "hip" ? hip : opencl;
    if (!found.empty()) return found;
    fail<DeviceError>(kind == "cuda"  ? "no NVIDIA driver"
                      : kind == "hip" ? "ROCm finds no GPU"
                                      : "no OpenCL driver");
  }
  std::string refusal(std::string_view kind, int number) const override {
    if (kind == "cuda" && !has_nvrtc) return "install NVRTC";
    const auto found = refusals.find(cat(kind, ':', number));
    return found == refusals.end() ? "" : found->second;
  }
  void notify(const std::string& message) const override { notices += message; }
  int local_rank() const override { return rank; }
};

FakeMachine workstation() {
  FakeMachine machine;
  machine.cuda = {kSlowNvidia, kFastNvidia};
  machine.opencl = {kSlowNvidia, kFastNvidia, kAmd, kPocl};
  return machine;
}

TEST(DevicePolicy, PrefersTheFastestCudaCardWithoutLoadingOpenCl) {
  const FakeMachine machine = workstation();
  EXPECT_EQ(default_device_name(machine), "cuda:1");
  EXPECT_EQ(machine.loaded, "cuda ");
  EXPECT_EQ(machine.notices, "");
}

TEST(DevicePolicy, GivesAMachinesRanksItsGpusInTurn) {
  FakeMachine machine = workstation();
  std::string chosen;
  for (; machine.rank < 4; ++machine.rank) {
    chosen += cat(default_device_name(machine), ' ', resolve_device_name(machine, "cuda"), ' ',
                  resolve_device_name(machine, "opencl"), "; ");
    EXPECT_EQ(resolve_device_name(machine, "cuda:0"), "cuda:0");
  }
  EXPECT_EQ(chosen,
            "cuda:1 cuda:0 opencl:0; cuda:0 cuda:1 opencl:1; cuda:1 cuda:0 opencl:2; "
            "cuda:0 cuda:1 opencl:0; ");
}

TEST(DevicePolicy, UsesOpenClOnACpuOnlyWhenAsked) {
  FakeMachine machine;
  machine.opencl = {kPocl};
  EXPECT_EQ(default_device_name(machine), "cpu");
  EXPECT_THROW(resolve_device_name(machine, "gpu"), DeviceError);
  machine.variables["TINDRA_DEVICE"] = "opencl";
  EXPECT_EQ(default_device_name(machine), "opencl:0");
}

TEST(DevicePolicy, LoadsNoOpenClDriverOnAMachineWithoutAGpu) {
  FakeMachine machine;
  machine.opencl = {kPocl};
  machine.has_node = false;
  EXPECT_EQ(default_device_name(machine), "cpu");
  EXPECT_EQ(machine.loaded, "cuda ");
}

TEST(DevicePolicy, TakesHiddenGpusToMeanTheCpu) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    for (const char* value : {"", "-1"}) {
      FakeMachine machine = workstation();
      machine.variables[name] = value;
      EXPECT_EQ(default_device_name(machine), "cpu");
      EXPECT_TRUE(throws_saying<DeviceError>([&] { resolve_device_name(machine, "gpu"); }, {name}));
      EXPECT_EQ(machine.loaded, "");
      EXPECT_EQ(resolve_device_name(machine, "opencl:3"), "opencl:3");
    }
  }
}

TEST(DevicePolicy, DoesNotReachAHiddenNvidiaCardThroughOpenCl) {
  FakeMachine machine = workstation();
  machine.variables["CUDA_VISIBLE_DEVICES"] = "7";
  machine.cuda = {};
  EXPECT_EQ(default_device_name(machine), "opencl:2");

  machine.variables["CUDA_VISIBLE_DEVICES"] = "0";
  machine.cuda = {kSlowNvidia};
  machine.has_nvrtc = false;
  machine.opencl = {kSlowNvidia, kFastNvidia};
  EXPECT_EQ(default_device_name(machine), "cpu");
  machine.opencl = {kSlowNvidia};
  EXPECT_EQ(default_device_name(machine), "opencl:0");
}

TEST(DevicePolicy, FallsBackAndSaysWhyWhenNvrtcIsMissing) {
  FakeMachine machine = workstation();
  machine.has_nvrtc = false;
  EXPECT_EQ(default_device_name(machine), "opencl:1");
  EXPECT_NE(machine.notices.find("install NVRTC"), std::string::npos);
  machine.opencl = {};
  EXPECT_EQ(default_device_name(machine), "cpu");
  EXPECT_TRUE(
      throws_saying<DeviceError>([&] { resolve_device_name(machine, "cuda"); }, {"install NVRTC"}));
}

FakeMachine radeon() {
  FakeMachine machine;
  machine.amd_cards = 1;
  machine.hip = {kAmd};
  machine.opencl = {kAmd, kPocl};
  return machine;
}

TEST(DevicePolicy, PrefersHipWithoutLoadingOpenCl) {
  const FakeMachine machine = radeon();
  EXPECT_EQ(default_device_name(machine), "hip:0");
  EXPECT_EQ(machine.loaded, "cuda hip ");
  EXPECT_EQ(machine.notices, "");
  EXPECT_EQ(list_device_names(machine),
            (std::vector<std::string>{"cpu", "hip:0", "opencl:0", "opencl:1"}));
}

TEST(DevicePolicy, TakesOpenClAndSaysSoWhereRocmRefusesTheCard) {
  FakeMachine machine = radeon();
  machine.hip = {};
  EXPECT_EQ(default_device_name(machine), "opencl:0");
  EXPECT_EQ(std::exchange(machine.notices, ""), "using OpenCL, not HIP: ROCm finds no GPU");
  machine.opencl = {kPocl};
  EXPECT_EQ(default_device_name(machine), "cpu");
  EXPECT_EQ(machine.notices, "not using the AMD card: ROCm finds no GPU; OpenCL offers no GPU");
}

TEST(DevicePolicy, PrefersAnOldCardThroughOpenClToSlowGraphicsThroughHip) {
  FakeMachine machine = radeon();
  machine.amd_cards = 2;
  machine.opencl = {kSlowAmd, kAmd};
  EXPECT_EQ(default_device_name(machine), "hip:0");
  machine.hip = {kSlowAmd};
  EXPECT_EQ(default_device_name(machine), "opencl:1");
  EXPECT_NE(machine.notices.find("fastest card"), std::string::npos);
}

TEST(DevicePolicy, PassesOverEachDeviceThatIsRefused) {
  FakeMachine machine = radeon();
  machine.refusals["hip:0"] = "exp is wrong";
  EXPECT_EQ(default_device_name(machine), "opencl:0");
  machine.refusals["opencl:0"] = "log is wrong";
  EXPECT_EQ(default_device_name(machine), "cpu");
  EXPECT_NE(machine.notices.find("not using opencl:0 (Radeon): log is wrong"), std::string::npos);
  EXPECT_TRUE(throws_saying<DeviceError>([&] { resolve_device_name(machine, "hip"); }, {"exp"}));
}

TEST(DevicePolicy, KeepsHiddenAmdCardsHidden) {
  for (const char* name : {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    FakeMachine machine = radeon();
    machine.variables[name] = "";
    EXPECT_EQ(default_device_name(machine), "cpu");
    EXPECT_TRUE(throws_saying<DeviceError>([&] { resolve_device_name(machine, "hip"); }, {name}));

    machine.hip = {};
    machine.variables[name] = "GPU-4b2c";
    EXPECT_EQ(default_device_name(machine), "opencl:0");
    machine.opencl = {kAmd, kSlowAmd};
    machine.variables[name] = "1,-1,0";
    EXPECT_EQ(default_device_name(machine), "cpu");
  }
}

TEST(DevicePolicy, ResolvesNames) {
  const FakeMachine machine = workstation();
  EXPECT_EQ(resolve_device_name(machine, "cpu"), "cpu");
  EXPECT_EQ(resolve_device_name(machine, "CPU:0"), "cpu");
  EXPECT_EQ(machine.loaded, "");
  EXPECT_EQ(resolve_device_name(machine, "cuda"), "cuda:0");
  EXPECT_EQ(resolve_device_name(machine, "gpu"), "cuda:1");
  EXPECT_EQ(resolve_device_name(machine, "GPU:0"), "cuda:0");
  EXPECT_EQ(list_device_names(machine),
            (std::vector<std::string>{"cpu", "cuda:0", "cuda:1", "opencl:0", "opencl:1", "opencl:2",
                                      "opencl:3"}));
  EXPECT_EQ(list_device_names(FakeMachine()), std::vector<std::string>{"cpu"});
}

TEST(DevicePolicy, RejectsMalformedNames) {
  for (const char* name :
       {"", "tpu", "cuda:", "cuda:-1", "cuda:1x", ":0", "cuda:0:0", "cuda:99999999999"}) {
    EXPECT_TRUE(throws_saying<ValueError>([&] { resolve_device_name(workstation(), name); },
                                          {name, "opencl[:N]"}));
  }
}

TEST(DevicePolicy, SaysWhatIsMissing) {
  const auto says = [](const Machine& machine, const char* name, const char* reason) {
    return throws_saying<DeviceError>([&] { resolve_device_name(machine, name); }, {name, reason});
  };
  EXPECT_TRUE(says(workstation(), "cuda:2", "cuda:1 (H100)"));
  EXPECT_TRUE(says(workstation(), "gpu:2", "gpu:1"));
  EXPECT_TRUE(says(workstation(), "cpu:1", "one device"));
  EXPECT_TRUE(says(FakeMachine(), "gpu", "no NVIDIA driver; no OpenCL driver"));
  FakeMachine machine;
  machine.variables["TINDRA_DEVICE"] = "cuda";
  EXPECT_TRUE(throws_saying<DeviceError>([&] { default_device_name(machine); },
                                         {"TINDRA_DEVICE", "no NVIDIA driver"}));
}

}  // namespace
}  // namespace tindra
