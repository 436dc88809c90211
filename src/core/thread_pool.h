// The process's one pool of worker threads. It starts at first use, and again after a fork.
#pragma once

#include <cstdint>

#include "core/function_ref.h"

namespace tindra {

// The threads that share work, the caller among them: TINDRA_NUM_THREADS, else the processors
// that this process may use.
int thread_count();
// Says, before that is first asked, how many processes share those processors.
void share_processors(int processes);

// From now on the workers sleep, and do not spin, after work from this thread. That suits a thread
// whose kernels are far apart, and which shares the processors with others like it.
void stop_spinning_for_this_thread();

// Calls `body` for each of [0, count) and returns when all calls have. If any throws, one of the
// exceptions is rethrown. A call from inside a body runs on its own thread.
void parallel_for(std::int64_t count, FunctionRef<void(std::int64_t)> body);

}  // namespace tindra
