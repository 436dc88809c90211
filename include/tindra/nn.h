/// Neural networks: layers, models and training, and the functions that they are made of.
#pragma once

#include "tindra/error.h"
#include "tindra/nn/callbacks.h"
#include "tindra/nn/functions.h"
#include "tindra/nn/layer.h"
#include "tindra/nn/layers.h"
#include "tindra/nn/model.h"
#include "tindra/nn/objectives.h"
#include "tindra/nn/optimizers.h"
#include "tindra/ops.h"
