// Preloaded, it shows a process the files of Linux's driver for ROCm from the folder PRETEND_ROOT.
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static const char* moved(const char* path) {
  static _Thread_local char other[4096];
  if (strcmp(path, "/dev/kfd") != 0 && strncmp(path, "/sys/class/kfd/", 15) != 0) return path;
  snprintf(other, sizeof other, "%s%s", getenv("PRETEND_ROOT"), path);
  return other;
}

int access(const char* path, int mode) { return REAL(access)(moved(path), mode); }
DIR* opendir(const char* path) { return REAL(opendir)(moved(path)); }
FILE* fopen64(const char* path, const char* mode) { return REAL(fopen64)(moved(path), mode); }
int openat(int folder, const char* path, int flags, int mode) {
  return REAL(openat)(folder, moved(path), flags, mode);
}
