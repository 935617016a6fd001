add_executable(fuse-latency latency.c)
target_include_directories(fuse-latency PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuse-latency PRIVATE fuse-mlir)
fuse_warnings(fuse-latency)

# bandwidth.py compiles this itself. The target is for the warnings and the linter.
add_library(fuse-stream OBJECT stream.c)
target_link_libraries(fuse-stream PRIVATE OpenMP::OpenMP_C)
fuse_warnings(fuse-stream)
