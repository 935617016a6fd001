# Builds whose C is instrumented. MLIR's own libraries are not, so the C++ that inlines its headers must not be.

option(FUSE_SANITIZE "Check the C with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FUSE_BUILD_FUZZERS "Also build the libFuzzer harnesses; needs FUSE_SANITIZE, and clang for C" OFF)
set(FUSE_BASE_BUILD "" CACHE PATH "A finished build of the same sources, whose C++ objects this one takes")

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

function(fuse_add_glue target)
  if(FUSE_BASE_BUILD)
    list(TRANSFORM ARGN REPLACE ".+" "${FUSE_BASE_BUILD}/CMakeFiles/${target}.dir/\\0.o")
  endif()
  # An object library does not pass on objects that it did not compile.
  get_target_property(kind ${target} TYPE)
  if(FUSE_BASE_BUILD AND kind STREQUAL OBJECT_LIBRARY)
    target_sources(${target} INTERFACE ${ARGN})
  else()
    target_sources(${target} PRIVATE ${ARGN})
  endif()
endfunction()
