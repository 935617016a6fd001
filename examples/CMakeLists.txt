foreach(name softmax regression)
  add_executable(${name}-example ${name}.c)
  target_link_libraries(${name}-example PRIVATE fuse-mlir)
  fuse_warnings(${name}-example)
endforeach()

# They can be linked only after the scripts beside them have run.
add_library(export-examples OBJECT export/classify.c export/generate.c)
target_include_directories(export-examples PRIVATE ${public_folders})
fuse_warnings(export-examples)

# A project of its own, which a test builds from an installation. This gives the linter its flags.
add_library(compiler-example OBJECT compiler/compiler.c)
target_include_directories(compiler-example PRIVATE ${public_folders})
target_include_directories(compiler-example SYSTEM PRIVATE ${MLIR_INCLUDE_DIRS})
fuse_warnings(compiler-example)
