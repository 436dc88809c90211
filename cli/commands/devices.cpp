// tindra devices
#include "array/access.h"
#include "array/contexts.h"
#include "array/device_choice.h"
#include "backends/cpu/blas.h"
#include "backends/gpu/device.h"
#include "backends/gpu/driver_kinds.h"
#include "command.h"
#include "core/format.h"
#include "core/function_ref.h"
#include "environment.h"
#include "io/hdf5_api.h"
#include "io/zip_api.h"

namespace tindra::cli {
namespace {

struct Survey {
  Json::List devices;
  Json::Object unavailable;  // The reason for each back end, device or library.

  void attempt(const std::string& part, FunctionRef<void()> work) {
    try {
      work();
    } catch (const Error& error) {
      unavailable.emplace_back(part, error.what());
    }
  }

  void add_cpu() {
    attempt("OpenBLAS", [] { cpu::openblas(); });
    devices.push_back(describe_device(Device("cpu")));
  }

  // One card that cannot be opened does not hide the others.
  void add_gpus(const gpu::DriverKind& driver) {
    const std::string kind(driver.name);
    std::size_t count = 0;
    attempt(kind, [&] { count = driver.candidates().size(); });
    for (std::size_t i = 0; i < count; ++i) {
      const std::string name = cat(kind, ':', i);
      attempt(name, [&] {
        const Device device(name);
        if (kind == "cuda") {
          attempt("cuBLASLt", [&] { load_library(device, gpu::Library::Matmul); });
          attempt("cuDNN", [&] { load_library(device, gpu::Library::Convolution); });
        }
        devices.push_back(describe_device(device));
      });
    }
  }

  static void load_library(const Device& device, gpu::Library library) {
    backend::Device& opened = context_of(detail::Access::id(device)).device();
    const std::string refusal =
        dynamic_cast<gpu::GpuDevice&>(opened).driver().library_refusal(library);
    if (!refusal.empty()) throw DeviceError(refusal);
  }
};

std::string listed(const Json& libraries) {
  return join(libraries.as_object(), ", ",
              [](const auto& each) { return cat(each.first, ' ', each.second.as_string()); });
}

std::string device_text(const Json& device, bool is_default) {
  TextTable table{{"Architecture", device["architecture"].as_string()},
                  {"Memory", format_bytes(device["memory"].as_number())}};
  if (!device["driver"].is_null()) table.push_back({"Driver", device["driver"].as_string()});
  if (const std::string text = listed(device["libraries"]); !text.empty()) {
    table.push_back({"Libraries", text});
  }
  return cat('\n', device["name"].as_string(), is_default ? " (default)" : "", ": ",
             device["description"].as_string(), '\n', format_table("<<", table));
}

std::string text_of(const Json& report) {
  const Json& host = report["host"];
  std::string text = cat("Tindra ", host["tindra"].as_string(), " on ", host["kernel"].as_string(),
                         ", ", host["cpu"].as_string(), '\n');
  for (const Json& device : report["devices"].as_list()) {
    text += device_text(device, device["name"] == report["default"]);
  }
  if (const std::string files = listed(report["file_libraries"]); !files.empty()) {
    text += cat("\nFor files: ", files, '\n');
  }
  TextTable missing;
  for (const auto& [part, reason] : report["unavailable"].as_object()) {
    missing.push_back({part, reason.as_string()});
  }
  return missing.empty() ? text : cat(text, "\nUnavailable\n", format_table("<<", missing));
}

Outcome run_devices(const Arguments&) {
  Survey survey;
  survey.add_cpu();
  for (const gpu::DriverKind* kind : gpu::kDriverKinds) survey.add_gpus(*kind);
  survey.attempt("HDF5", [] { io::hdf5::api(); });
  survey.attempt("libzip", [] { io::libzip::api(); });
  Json chosen;
  survey.attempt("default", [&] { chosen = default_device_name(); });
  const Json report = Json::object({{"host", describe_host()},
                                    {"default", chosen},
                                    {"devices", survey.devices},
                                    {"file_libraries", loaded_libraries("files")},
                                    {"unavailable", survey.unavailable}});
  return {report, text_of(report)};
}

const Registration kDevices(
    {"devices",
     "",
     0,
     0,
     "List the devices, and say what is missing for others",
     "It loads every driver and library. A missing one is reported, and is no failure.\n",
     {},
     run_devices});

}  // namespace
}  // namespace tindra::cli
