// tindra devices
#include "command.h"
#include "core/text.h"
#include "table.h"
#include "tindra/device.h"

namespace tindra::cli {
namespace {

Outcome run(const Arguments&) {
  Json::List devices;
  Table table("llr");
  for (const std::string& name : device_names()) {
    const Device device(name);
    devices.push_back(Json::object(
        {{"name", name}, {"description", device.description()}, {"memory", device.memory()}}));
    table.add({name, device.description(), format_bytes(static_cast<double>(device.memory()))});
  }
  return {Json::object({{"devices", devices}}), table.text()};
}

Command command() { return {"devices", "", 0, 0, "List the devices", "", {}, run}; }

const Registration kRegistration(command);

}  // namespace
}  // namespace tindra::cli
