# libfuse-mlir-runtime.a, which exported objects and the code of fuse-codegen link with. It is one object whose only global symbols are the
# API's and those that generated code calls, so that none can clash with a program's own.

fuse_sources(runtime_sources jit/runtime)
list(APPEND runtime_sources dialect/support/arena.c dialect/support/dtypes.c dialect/support/features.c
     dialect/support/text.c)
add_library(fuse-runtime-parts OBJECT ${runtime_sources})
target_compile_options(fuse-runtime-parts PRIVATE -fvisibility=hidden)
add_library(fuse-mlir-runner SHARED ${runtime_sources})
foreach(target fuse-runtime-parts fuse-mlir-runner)
  target_include_directories(${target} PRIVATE $<TARGET_PROPERTY:fuse-compiler,INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:fuse-compiler,COMPILE_DEFINITIONS>)
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C)
  fuse_warnings(${target})
endforeach()

# The conversions to bf16 take libgcc's names, weakly, since only its later versions have them.
set(runtime_object ${PROJECT_BINARY_DIR}/generated/runtime.o)
add_custom_command(OUTPUT ${runtime_object} VERBATIM COMMAND_EXPAND_LISTS
  DEPENDS fuse-runtime-parts $<TARGET_OBJECTS:fuse-runtime-parts>
  COMMAND ${CMAKE_LINKER} -r $<TARGET_OBJECTS:fuse-runtime-parts> -o ${runtime_object}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=fuse* ${runtime_object}
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym=fuseRuntimeFloatToBfloat=__truncsfbf2 --weaken-symbol=__truncsfbf2
          --redefine-sym=fuseRuntimeDoubleToBfloat=__truncdfbf2 --weaken-symbol=__truncdfbf2 ${runtime_object})
add_library(fuse-mlir-runtime STATIC ${runtime_object})
set_target_properties(fuse-mlir-runtime PROPERTIES LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(fuse-mlir-runtime INTERFACE sleef m gomp pthread)

# libfuse-mlir-runner.so is the same for mlir-runner. It has a name of its own, so that -lfuse-mlir-runtime stays static. Only generated code
# calls Sleef, and threads keep memory that the library frees when they end.
target_link_libraries(fuse-mlir-runner PRIVATE Threads::Threads m -Wl,--push-state,--no-as-needed ${SLEEF_LIBRARY} -Wl,--pop-state)
target_link_options(fuse-mlir-runner PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/jit/runtime/runner.map
                    LINKER:-z,defs LINKER:-z,nodelete)
