add_executable(softmax-example softmax.c)
target_link_libraries(softmax-example PRIVATE fuse-mlir)
fuse_warnings(softmax-example)
