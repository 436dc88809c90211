// The two times at which a process must leave GPU drivers alone: in a forked child, which has
// their locks but not their threads, and during exit, when they may have shut down.
#pragma once

namespace tindra::gpu {

// Call once a driver has started.
void note_driver_started();

// Call after that if the driver's own exit handler would wait for threads that a forked child
// lacks. Such a child then flushes its streams, and ends before that handler and all older ones.
void skip_driver_exit_in_children();

// Whether drivers may be called. A destructor that finds they may not leaks its resource.
bool drivers_are_usable() noexcept;

// Throws DeviceError, saying why, unless drivers may be called.
void require_usable_drivers();

}  // namespace tindra::gpu
