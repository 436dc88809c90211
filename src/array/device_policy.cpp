#include "array/device_policy.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <utility>

#include "core/text.h"

namespace tindra {
namespace {

using gpu::Candidate, gpu::Vendor;

struct Request {
  std::string kind;
  std::optional<int> number;
};

Request parse(std::string_view name) {
  const std::size_t colon = name.find(':');
  Request request{std::string(name.substr(0, colon)), std::nullopt};
  for (char& c : request.kind) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  bool is_valid = request.kind == "cpu" || request.kind == "cuda" || request.kind == "hip" ||
                  request.kind == "opencl" || request.kind == "gpu";
  if (colon != std::string_view::npos) {
    int number = -1;
    const char* end = name.data() + name.size();
    is_valid =
        is_valid && std::from_chars(name.data() + colon + 1, end, number).ptr == end && number >= 0;
    request.number = number;
  }
  if (!is_valid) {
    fail("device: received '", name, "', expected cpu, cuda[:N], hip[:N], opencl[:N] or gpu[:N]");
  }
  return request;
}

using Settings = std::initializer_list<const char*>;
// An empty one of the first list asks for no GPU at all.
const Settings kHidingAll{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"};
const Settings kHidingAmd{"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"};

// How many cards a variable's list names. It ends at a negative number.
int count_listed(std::string_view list) {
  int count = 0;
  for (std::size_t at = 0; (at = list.find_first_not_of(", ", at)) != list.npos && list[at] != '-';
       at = list.find(',', at))
    ++count;
  return count;
}

// The one of `names` that hides every card, with its value, or "".
std::string hiding_setting(const Machine& machine, Settings names) {
  for (const char* name : names) {
    const std::optional<std::string> value = machine.variable(name);
    if (value && count_listed(*value) == 0) return cat(name, "='", *value, "' hides every GPU");
  }
  return "";
}

// The most AMD cards that the user has left visible, if any are hidden.
std::optional<int> visible_amd_cards(const Machine& machine) {
  std::optional<int> fewest;
  for (const char* name : kHidingAmd) {
    if (const auto value = machine.variable(name))
      fewest = std::min(fewest.value_or(INT32_MAX), count_listed(*value));
  }
  return fewest;
}

// ROCm 5 takes an empty HIP_VISIBLE_DEVICES for none at all.
std::vector<Candidate> candidates_of(const Machine& machine, std::string_view kind) {
  const std::string hiding = kind == "hip" ? hiding_setting(machine, kHidingAmd) : "";
  if (!hiding.empty()) throw DeviceError(hiding);
  return machine.candidates(kind);
}

// The GPUs of one back end.
struct Gpus {
  std::vector<std::pair<std::string, double>>
      speeds;    // Of the usable ones, in the order of their numbers.
  int seen = 0;  // Usable or not.
  std::string why_none;

  // A machine's ranks take them in turn, from the fastest down.
  [[nodiscard]] std::pair<std::string, double> fastest(int local_rank = 0) const {
    auto ordered = speeds;
    std::ranges::stable_sort(ordered, std::greater(), &std::pair<std::string, double>::second);
    return ordered[local_rank % ordered.size()];
  }
};

using Filter = FunctionRef<bool(const Candidate&, const std::vector<Candidate>& all)>;

Gpus survey(const Machine& machine, std::string_view kind, Filter is_wanted) {
  Gpus gpus;
  std::vector<Candidate> devices;
  try {
    devices = candidates_of(machine, kind);
  } catch (const DeviceError& error) {
    gpus.why_none = error.what();
  }
  gpus.seen = static_cast<int>(devices.size());
  for (int i = 0; i < gpus.seen; ++i) {
    if (!is_wanted(devices[i], devices)) continue;
    if (std::string refusal = machine.refusal(kind, i); refusal.empty()) {
      gpus.speeds.emplace_back(cat(kind, ':', i), devices[i].speed);
    } else {
      machine.notify(cat("not using ", kind, ':', i, " (", devices[i].description, "): ", refusal));
      gpus.why_none = std::move(refusal);
    }
  }
  return gpus;
}

Gpus survey(const Machine& machine, std::string_view kind) {
  return survey(machine, kind,
                [](const Candidate&, const std::vector<Candidate>&) { return true; });
}

// If OpenCL shows more of a vendor's cards than the user left visible, any of them may be a hidden
// one.
Gpus survey_opencl(const Machine& machine, int cuda_cards) {
  Gpus gpus =
      survey(machine, "opencl", [&](const Candidate& device, const std::vector<Candidate>& all) {
        std::optional<int> visible;
        if (device.vendor == Vendor::Nvidia && machine.variable("CUDA_VISIBLE_DEVICES"))
          visible = cuda_cards;
        if (device.vendor == Vendor::Amd) visible = visible_amd_cards(machine);
        const auto is_alike = [&](const Candidate& other) {
          return other.is_gpu && other.vendor == device.vendor;
        };
        return device.is_gpu && (!visible || std::ranges::count_if(all, is_alike) <= *visible);
      });
  if (gpus.why_none.empty()) gpus.why_none = "OpenCL offers no GPU";
  return gpus;
}

// Those of the back end that serves this machine best.
Gpus find_gpus(const Machine& machine) {
  if (std::string setting = hiding_setting(machine, kHidingAll); !setting.empty())
    return {.why_none = std::move(setting)};
  Gpus cuda = survey(machine, "cuda");
  if (!cuda.speeds.empty()) return cuda;
  // A card that is there and was not hidden should not be passed over in silence.
  if (cuda.seen == 0 && machine.count_cards(Vendor::Nvidia) > 0 &&
      !machine.variable("CUDA_VISIBLE_DEVICES"))
    machine.notify("not using CUDA: " + cuda.why_none);
  // Listing OpenCL's devices loads every driver, and PoCL brings LLVM and threads with it.
  if (!machine.has_gpu_node()) return {.why_none = cuda.why_none + "; /dev holds no other GPU"};

  const int amd_cards =
      std::min(machine.count_cards(Vendor::Amd), visible_amd_cards(machine).value_or(INT32_MAX));
  Gpus hip = amd_cards > 0 ? survey(machine, "hip") : Gpus{};
  if (amd_cards > 0 && std::ssize(hip.speeds) >= amd_cards) return hip;
  // ROCm may take a processor's own graphics, and refuse the far faster old card beside it.
  Gpus opencl = survey_opencl(machine, cuda.seen);
  constexpr double kClearlyFaster = 1.5;
  if (!hip.speeds.empty() &&
      (opencl.speeds.empty() || opencl.fastest().second < kClearlyFaster * hip.fastest().second))
    return hip;
  if (amd_cards > 0) {
    const std::string why =
        hip.speeds.empty() ? hip.why_none : "ROCm does not offer the fastest card";
    machine.notify(opencl.speeds.empty()
                       ? cat("not using the AMD card: ", why, "; ", opencl.why_none)
                       : cat("using OpenCL, not HIP: ", why));
    cuda.why_none += "; " + why;
  }
  opencl.why_none = cat(cuda.why_none, "; ", opencl.why_none);
  return opencl;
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
  int number = request.number.value_or(0);
  if (request.kind == "cpu") {
    if (number != 0) fail<DeviceError>("all processors make up one device, cpu");
    return "cpu";
  }
  if (request.kind == "gpu") {
    const Gpus gpus = find_gpus(machine);
    if (gpus.speeds.empty()) fail<DeviceError>(gpus.why_none);
    if (!request.number) return gpus.fastest(machine.local_rank()).first;
    if (std::cmp_less(number, gpus.speeds.size())) return gpus.speeds[number].first;
    fail<DeviceError>("the last GPU is gpu:", gpus.speeds.size() - 1);
  }
  const std::vector<Candidate> devices = candidates_of(machine, request.kind);
  const auto gpus = std::ranges::find(devices, false, &Candidate::is_gpu) - devices.begin();
  if (!request.number && gpus > 0) number = machine.local_rank() % static_cast<int>(gpus);
  require_number(request.kind, number, devices);
  if (const std::string refusal = machine.refusal(request.kind, number); !refusal.empty())
    throw DeviceError(refusal);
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
    return gpus.speeds.empty() ? "cpu" : gpus.fastest(machine.local_rank()).first;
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
  for (const gpu::DriverKind* kind : gpu::kDriverKinds) {
    for (const auto& [name, speed] : survey(machine, kind->name).speeds) names.push_back(name);
  }
  return names;
}

}  // namespace tindra
