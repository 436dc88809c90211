#include "fuzz/fuzzer.h"
#include "tindra/error.h"
#include "tindra/json.h"

void fuzz(std::string_view input) {
  using tindra::Json;
  Json value;
  try {
    value = Json::parse(input);
  } catch (const tindra::ValueError&) {
    return;
  }
  require(Json::parse(value.dump(2)).dump() == value.dump());
}
