/// All of Tindra's C++ API.
#pragma once

#include "tindra/array.h"
#include "tindra/defaults.h"
#include "tindra/device.h"
#include "tindra/distributions.h"
#include "tindra/dlpack.h"
#include "tindra/dtype.h"
#include "tindra/error.h"
#include "tindra/linalg.h"
#include "tindra/mcmc.h"
#include "tindra/nn.h"
#include "tindra/ops.h"
#include "tindra/random.h"
#include "tindra/recurrent.h"
#include "tindra/special.h"
#include "tindra/transforms.h"
#include "tindra/variable.h"
