add_executable(fuse-latency latency.c)
target_include_directories(fuse-latency PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(fuse-latency PRIVATE fuse-mlir)
fuse_warnings(fuse-latency)
