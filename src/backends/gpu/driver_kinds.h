// CUDA, HIP and OpenCL: finding their devices, and opening one.
#pragma once

#include <array>

#include "backends/gpu/driver.h"

namespace tindra::gpu {

enum class Vendor : std::uint8_t { Other, Nvidia, Amd };

// A device that a driver found, before anything costly has been done with it.
struct Candidate {
  std::string description;
  bool is_gpu = true;
  // Higher is faster, among the devices of one driver, and between HIP's and OpenCL's.
  double speed = 0;
  Vendor vendor = Vendor::Other;
};

// What a report says of a GPU, beyond the properties that shape its kernels.
struct About {
  std::string architecture;  // Such as "sm_90" or "gfx906".
  std::string driver;        // Such as "580.95.05 (CUDA 13.0)".
  std::string serial;        // Tells the card from others of its model. It may be empty.
};

struct DriverKind {
  std::string_view name;  // As in a device's name.
  // The devices in the order of their numbers, GPUs first. If there is none, it throws DeviceError
  // saying what is missing.
  std::vector<Candidate> (*candidates)();
  // Why kernels cannot be compiled for that one, saying what to install, or "" if they can.
  std::string (*refusal)(int number);
  About (*about)(int number);
  std::unique_ptr<Driver> (*open)(int number);
};

extern const DriverKind kCudaKind, kHipKind, kOpenClKind;
inline constexpr std::array kDriverKinds{&kCudaKind, &kHipKind, &kOpenClKind};

// The two parts of a full name such as "cuda:0".
inline const DriverKind& kind_of(std::string_view name) {
  for (const DriverKind* kind : kDriverKinds) {
    if (name.substr(0, name.find(':')) == kind->name) return *kind;
  }
  return kOpenClKind;
}
inline int number_of(const std::string& name) { return std::stoi(name.substr(name.find(':') + 1)); }

}  // namespace tindra::gpu
