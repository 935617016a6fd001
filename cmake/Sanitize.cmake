# Builds whose C is instrumented. MLIR's own libraries are not, so the C++ that inlines its headers must not be.

option(FUSE_SANITIZE "Check the C with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FUSE_BUILD_FUZZERS "Also build the libFuzzer harnesses; needs FUSE_SANITIZE, and clang for C" OFF)

if(FUSE_SANITIZE)
  string(APPEND CMAKE_C_FLAGS " -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -g1")
  add_compile_definitions($<$<COMPILE_LANGUAGE:C>:FUSE_SANITIZE>)
  # glibc's own x86_cpu_active shifts into the sign bit.
  set_source_files_properties(dialect/support/features.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift-base)
  if(FUSE_BUILD_FUZZERS)
    string(APPEND CMAKE_C_FLAGS " -fsanitize=fuzzer-no-link")
  else()
    # Compiling takes longer than the tests spend in our code. clang++ links, and gcc's runtimes must come first.
    set(CMAKE_C_FLAGS_RELEASE "-O0")
    add_link_options("SHELL:-lasan -lubsan")
  endif()
endif()
