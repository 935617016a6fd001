# libfuse-mlir-runtime.a, which exported objects link with. It is one object whose only global symbols are the
# API's and those that generated code calls, so that none can clash with a program's own.

fuse_sources(runtime_sources jit/runtime)
add_library(fuse-runtime-parts OBJECT ${runtime_sources} dialect/support/arena.c dialect/support/dtypes.c
            dialect/support/features.c dialect/support/text.c)
target_include_directories(fuse-runtime-parts PRIVATE $<TARGET_PROPERTY:fuse-compiler,INCLUDE_DIRECTORIES>)
target_compile_definitions(fuse-runtime-parts PRIVATE $<TARGET_PROPERTY:fuse-compiler,COMPILE_DEFINITIONS>)
target_compile_options(fuse-runtime-parts PRIVATE -fvisibility=hidden)
target_link_libraries(fuse-runtime-parts PRIVATE OpenMP::OpenMP_C)
fuse_warnings(fuse-runtime-parts)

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
