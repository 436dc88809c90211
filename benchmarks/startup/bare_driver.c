// The least that any CUDA program must do: start the driver, load one kernel and run it.
//
//   bare_driver compile FILE   writes the kernel's cubin, so that no timed run compiles
//   bare_driver run FILE       runs it, and prints the monotonic clock once it has finished
//
// The driver's functions are declared here, so that it builds with no CUDA toolkit.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef void* Handle;

static const char kPtx[] =
    ".version 7.0\n.target sm_50\n.address_size 64\n.visible .entry nothing() { ret; }\n";

static void* driver;

static void require(int is_true, const char* what) {
  if (is_true) return;
  fprintf(stderr, "%s failed\n", what);
  exit(1);
}

static void* find(const char* name) {
  void* function = dlsym(driver, name);
  require(function != NULL, name);
  return function;
}

#define CALL(name, parameters, ...) \
  require(((int(*) parameters)find(#name))(__VA_ARGS__) == 0, #name)

static void compile(const char* path) {
  enum { kInputPtx = 1 };
  Handle link;
  void* cubin;
  size_t size;
  CALL(cuLinkCreate_v2, (unsigned, int*, void**, Handle*), 0, NULL, NULL, &link);
  CALL(cuLinkAddData_v2, (Handle, int, const void*, size_t, const char*, unsigned, int*, void**),
       link, kInputPtx, kPtx, sizeof kPtx, "nothing", 0, NULL, NULL);
  CALL(cuLinkComplete, (Handle, void**, size_t*), link, &cubin, &size);
  FILE* file = fopen(path, "wb");
  require(file && fwrite(cubin, 1, size, file) == size && fclose(file) == 0, "writing the cubin");
}

static void run(const char* path) {
  Handle module, kernel;
  CALL(cuModuleLoad, (Handle*, const char*), &module, path);
  CALL(cuModuleGetFunction, (Handle*, Handle, const char*), &kernel, module, "nothing");
  CALL(cuLaunchKernel,
       (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
        void**, void**),
       kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
  CALL(cuCtxSynchronize, (void));
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%lld.%09ld\n", (long long)now.tv_sec, now.tv_nsec);
}

int main(int count, char** words) {
  require(count == 3, "reading the command line");
  driver = dlopen("libcuda.so.1", RTLD_LAZY);
  require(driver != NULL, "loading libcuda.so.1");
  int device;
  Handle context;
  CALL(cuInit, (unsigned), 0);
  CALL(cuDeviceGet, (int*, int), &device, 0);
  CALL(cuDevicePrimaryCtxRetain, (Handle*, int), &context, device);
  CALL(cuCtxSetCurrent, (Handle), context);
  (strcmp(words[1], "compile") == 0 ? compile : run)(words[2]);
  return 0;
}
