foreach(name softmax regression)
  add_executable(${name}-example ${name}.c)
  target_link_libraries(${name}-example PRIVATE fuse-mlir)
  fuse_warnings(${name}-example)
endforeach()

# It can be linked only after export/resnet18.py has run.
add_library(classify-example OBJECT export/classify.c)
target_include_directories(classify-example PRIVATE ${public_folders})
fuse_warnings(classify-example)
