add_executable(fuse-run
  check.c explain.c export.c fail.c inputs.c main.c npy.c options.c outputs.c program.c report.c symbols.c tensor.c timing.c)
target_compile_definitions(fuse-run PRIVATE _GNU_SOURCE)
target_link_libraries(fuse-run PRIVATE fuse-mlir m)
fuse_warnings(fuse-run)
