# ctest runs lit, as one test, and each of the C tests.

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})

find_library(CMOCKA_LIBRARY cmocka REQUIRED)
add_library(fuse-test-support STATIC capi/seeded_run.c capi/support.c)
target_compile_definitions(fuse-test-support PUBLIC _GNU_SOURCE FUSE_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
target_link_libraries(fuse-test-support PUBLIC fuse-mlir ${CMOCKA_LIBRARY} Threads::Threads m)
fuse_warnings(fuse-test-support)

file(GLOB c_tests CONFIGURE_DEPENDS capi/test_*.c)
foreach(source ${c_tests})
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE fuse-test-support)
  fuse_warnings(${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT ASAN_OPTIONS=allocator_may_return_null=1:quarantine_size_mb=4)
endforeach()
target_sources(test_random_graphs PRIVATE capi/random_graphs/generate.c capi/random_graphs/interpret.c
               capi/random_graphs/print.c)
target_sources(test_team PRIVATE ${PROJECT_SOURCE_DIR}/jit/runtime/lateness.c ${PROJECT_SOURCE_DIR}/jit/runtime/quota.c)
target_include_directories(test_team PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(test_mlir PRIVATE fuse-llvm)
set_target_properties(test_mlir PROPERTIES LINKER_LANGUAGE CXX)

# tools/fuzz links these. Compiling them here keeps them working, and gives the linter their flags.
add_library(fuse-harnesses OBJECT fuzz/api.c fuzz/cache.c fuzz/npy.c)
target_link_libraries(fuse-harnesses PRIVATE fuse-compiler)
fuse_warnings(fuse-harnesses)

# The same for the program that runs exports under QEMU.
add_library(fuse-arm-driver OBJECT aarch64/Inputs/driver.c)
target_link_libraries(fuse-arm-driver PRIVATE fuse-test-support)
fuse_warnings(fuse-arm-driver)
