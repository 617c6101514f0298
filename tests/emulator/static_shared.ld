/* The kernels have no static variables but their __shared__ ones, which this puts side by side. */
SECTIONS {
  .static_shared : ALIGN(16) {
    static_shared_start = .;
    *.cu.cpp.o(.bss .bss._ZZN4ckpt*)
    . = ALIGN(16);
    static_shared_end = .;
  }
} INSERT AFTER .data;
