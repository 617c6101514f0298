// Preloaded, it tells the program that it may run on eight cores, whatever it is bound to.

extern "C" int omp_get_num_procs() {
  return 8;
}
