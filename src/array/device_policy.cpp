#include "array/device_policy.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "core/text.h"

namespace tindra {
namespace {

using gpu::Candidate;

struct Request {
  std::string kind;
  std::optional<int> number;
};

Request parse(std::string_view name) {
  const std::size_t colon = name.find(':');
  Request request{std::string(name.substr(0, colon)), std::nullopt};
  for (char& c : request.kind) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  bool is_valid = request.kind == "cpu" || request.kind == "cuda" || request.kind == "opencl" ||
                  request.kind == "gpu";
  if (colon != std::string_view::npos) {
    int number = -1;
    const char* end = name.data() + name.size();
    is_valid =
        is_valid && std::from_chars(name.data() + colon + 1, end, number).ptr == end && number >= 0;
    request.number = number;
  }
  if (!is_valid) {
    fail("device: received '", name, "', expected cpu, cuda[:N], opencl[:N] or gpu[:N]");
  }
  return request;
}

// The setting with which the user asked for no GPU at all, or "".
std::string hiding_setting(const Machine& machine) {
  for (const char* name : {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
    const std::optional<std::string> value = machine.variable(name);
    if (!value) continue;
    const std::size_t first = value->find_first_not_of(' ');
    if (first == std::string::npos || (*value)[first] == '-') return cat(name, "='", *value, "'");
  }
  return "";
}

// The usable GPUs of the back end that serves this machine best, in the order of their numbers.
struct Gpus {
  std::vector<std::pair<std::string, double>> speeds;
  std::string why_none;
};

// Returns how many cards CUDA sees, usable or not.
int add_cuda_gpus(const Machine& machine, Gpus& gpus) {
  std::vector<Candidate> cards;
  try {
    cards = machine.cuda_candidates();
  } catch (const DeviceError& error) {
    gpus.why_none = error.what();
  }
  const int count = static_cast<int>(cards.size());
  for (int i = 0; i < count; ++i) {
    if (std::string refusal = machine.cuda_refusal(i); refusal.empty()) {
      gpus.speeds.emplace_back(cat("cuda:", i), cards[i].speed);
    } else {
      machine.notify(cat("not using cuda:", i, " (", cards[i].description, "): ", refusal));
      gpus.why_none = std::move(refusal);
    }
  }
  return count;
}

void add_opencl_gpus(const Machine& machine, int cuda_cards, Gpus& gpus) {
  const std::vector<Candidate> devices = machine.opencl_candidates();
  // If OpenCL shows more NVIDIA cards than the user left to CUDA, any of them may be a hidden one.
  const bool skips_nvidia = machine.variable("CUDA_VISIBLE_DEVICES") &&
                            std::ranges::count_if(devices, &Candidate::is_nvidia) > cuda_cards;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    if (devices[i].is_gpu && !(devices[i].is_nvidia && skips_nvidia)) {
      gpus.speeds.emplace_back(cat("opencl:", i), devices[i].speed);
    }
  }
}

Gpus find_gpus(const Machine& machine) {
  Gpus gpus;
  if (const std::string setting = hiding_setting(machine); !setting.empty()) {
    gpus.why_none = setting + " hides every GPU";
    return gpus;
  }
  const int cuda_cards = add_cuda_gpus(machine, gpus);
  if (!gpus.speeds.empty()) return gpus;
  // Listing OpenCL's devices loads every driver, and PoCL brings LLVM and threads with it.
  if (!machine.has_gpu_node()) {
    gpus.why_none += "; /dev holds no other GPU";
    return gpus;
  }
  try {
    add_opencl_gpus(machine, cuda_cards, gpus);
    gpus.why_none += "; OpenCL offers no GPU";
  } catch (const DeviceError& error) {
    gpus.why_none += cat("; ", error.what());
  }
  return gpus;
}

std::string fastest(const Gpus& gpus) {
  return std::ranges::max_element(gpus.speeds, {}, &std::pair<std::string, double>::second)->first;
}

void require_number(const std::string& kind, int number, const std::vector<Candidate>& devices) {
  if (std::cmp_less(number, devices.size())) return;
  std::string present;
  for (std::size_t i = 0; i < devices.size(); ++i) {
    present += cat(i ? ", " : "", kind, ':', i, " (", devices[i].description, ")");
  }
  fail<DeviceError>("there is only ", present);
}

std::string resolve(const Machine& machine, const Request& request) {
  const int number = request.number.value_or(0);
  if (request.kind == "cpu") {
    if (number != 0) fail<DeviceError>("all processors make up one device, cpu");
    return "cpu";
  }
  if (request.kind == "gpu") {
    const Gpus gpus = find_gpus(machine);
    if (gpus.speeds.empty()) fail<DeviceError>(gpus.why_none);
    if (!request.number) return fastest(gpus);
    if (std::cmp_less(number, gpus.speeds.size())) return gpus.speeds[number].first;
    fail<DeviceError>("the last GPU is gpu:", gpus.speeds.size() - 1);
  }
  if (request.kind == "cuda") {
    require_number(request.kind, number, machine.cuda_candidates());
    const std::string refusal = machine.cuda_refusal(number);
    if (!refusal.empty()) fail<DeviceError>(refusal);
  } else {
    require_number(request.kind, number, machine.opencl_candidates());
  }
  return cat(request.kind, ':', number);
}

}  // namespace

std::string resolve_device_name(const Machine& machine, std::string_view name) {
  const Request request = parse(name);
  try {
    return resolve(machine, request);
  } catch (const DeviceError& error) {
    fail<DeviceError>("device '", name, "' is not available: ", error.what());
  }
}

std::string default_device_name(const Machine& machine) {
  const std::string name = machine.variable("TINDRA_DEVICE").value_or("");
  if (name.empty()) {
    const Gpus gpus = find_gpus(machine);
    return gpus.speeds.empty() ? "cpu" : fastest(gpus);
  }
  try {
    return resolve_device_name(machine, name);
  } catch (const ValueError& error) {
    fail("TINDRA_DEVICE: ", error.what());
  } catch (const DeviceError& error) {
    fail<DeviceError>("TINDRA_DEVICE: ", error.what());
  }
}

std::vector<std::string> list_device_names(const Machine& machine) {
  std::vector<std::string> names{"cpu"};
  Gpus cuda;
  add_cuda_gpus(machine, cuda);
  for (const auto& [name, speed] : cuda.speeds) names.push_back(name);
  try {
    const std::size_t count = machine.opencl_candidates().size();
    for (std::size_t i = 0; i < count; ++i) names.push_back(cat("opencl:", i));
  } catch (const DeviceError&) {
    // No OpenCL is no error here.
    return names;
  }
  return names;
}

}  // namespace tindra
