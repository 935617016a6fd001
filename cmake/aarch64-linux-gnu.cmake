# A toolchain file for Debian's gcc-aarch64-linux-gnu. It builds the runtime that exports for Arm link with.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(FUSE_RUNTIME_ONLY ON CACHE BOOL "")
