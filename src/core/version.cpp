#include "core/version.h"

namespace tindra {

const char* version() { return TINDRA_VERSION; }

}  // namespace tindra
