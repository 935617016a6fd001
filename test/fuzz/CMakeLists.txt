# The libFuzzer harnesses, which tools/fuzz builds and runs. They hold the library's objects, to reach inside it.

foreach(name api cache npy)
  add_executable(fuzz-${name} ${name}.c $<TARGET_OBJECTS:fuse-mlir>)
  target_link_libraries(fuzz-${name} PRIVATE fuse-compiler $<TARGET_PROPERTY:fuse-mlir,LINK_LIBRARIES>)
  # Generated code finds Sleef and libm through the program.
  target_link_options(fuzz-${name} PRIVATE -fsanitize=address,undefined,fuzzer -rdynamic)
  set_target_properties(fuzz-${name} PROPERTIES LINKER_LANGUAGE CXX)
  fuse_warnings(fuzz-${name})
endforeach()
target_sources(fuzz-npy PRIVATE ${PROJECT_SOURCE_DIR}/tools/fuse-run/npy.c ${PROJECT_SOURCE_DIR}/tools/fuse-run/tensor.c)
# The library itself is linked too, and clang leaves the sanitizers' runtimes to programs.
target_link_options(fuse-mlir PRIVATE LINKER:-z,undefs)
