// A stand-in for NVIDIA's driver. It has two cards, of which the second is busy, keeps their memory
// on the host and runs no kernel. pretend_cuda.py adds the functions that only have to succeed.
#include <stdlib.h>
#include <string.h>

int cuDriverGetVersion(int* version) { return *version = 13020, 0; }
int cuDeviceGetCount(int* count) { return *count = 2, 0; }
int cuDeviceGet(int* device, int number) { return *device = number, 0; }
int cuDeviceGetName(char* name, int size) { return strncpy(name, "Pretend card", size), 0; }
int cuDeviceTotalMem_v2(size_t* bytes) { return *bytes = (size_t)3 << 30, 0; }
int cuGetErrorName(int status, const char** name) {
  return *name = "CUDA_ERROR_DEVICE_UNAVAILABLE", 0;
}
int cuGetErrorString(int status, const char** text) { return *text = "the card is busy", 0; }
int cuDevicePrimaryCtxRetain(void** context, int device) { return device == 0 ? 0 : 46; }

int cuDeviceGetAttribute(int* value, int which) {
  const char* major = getenv("PRETEND_MAJOR");
  const int known[128] = {[1] = 1024, [8] = 49152, [10] = 32, [12] = 65536, [16] = 132, [95] = 1};
  return *value = which != 75 ? known[which] : major ? atoi(major) : 9, 0;
}

int cuMemAlloc_v2(void** at, size_t bytes) { return *at = calloc(bytes, 1), 0; }
int cuMemHostAlloc(void** at, size_t bytes) { return cuMemAlloc_v2(at, bytes); }
int cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes) { return memcpy(to, from, bytes), 0; }
int cuModuleGetFunction(void** function) { return *function = malloc(1), 0; }
int cuFuncGetAttribute(int* value) { return *value = 1024, 0; }

// For the benchmarks' bare program.
int cuLinkCreate_v2(void) { return 0; }
int cuLinkAddData_v2(void) { return 0; }
int cuLinkComplete(void* link, void** cubin, size_t* size) {
  return *cubin = "cubin", *size = 5, 0;
}
int cuModuleLoad(void) { return 0; }
