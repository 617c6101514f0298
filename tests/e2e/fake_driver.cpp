// A libcuda.so.1 of CUDA 12.4 that shows one card, and can do nothing else.
// NOLINTBEGIN(readability-identifier-naming): the driver's names

extern "C" {

int cuInit(unsigned /*flags*/) {
  return 0;
}

int cuDriverGetVersion(int* version) {
  *version = 12040;
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}
}

// NOLINTEND(readability-identifier-naming)
