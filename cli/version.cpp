#include "version.h"

namespace tindra::cli {

const char* version() { return TINDRA_VERSION; }

}  // namespace tindra::cli
