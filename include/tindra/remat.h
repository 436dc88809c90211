/// Trading arithmetic for memory in a derivative.
#pragma once

#include "tindra/transforms.h"

namespace tindra {

/// `f`, whose reverse-mode derivative keeps only what `f` takes and captures, and computes the rest
/// again once the cotangents are known. `f` is called once a call, as it would be without this, so
/// it may assign variables and draw random numbers. A `while_loop` with no bound in `f` leaves the
/// derivative as it was.
Function remat(Function f);

}  // namespace tindra
