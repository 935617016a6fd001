# libfuse-mlir-runtime.a, which exported objects and the code of fuse-codegen link with. It is one object whose only global symbols are the
# API's and those that generated code calls, so that none can clash with a program's own.

fuse_sources(runtime_sources jit/runtime)
list(APPEND runtime_sources dialect/support/arena.c dialect/support/dtypes.c dialect/support/features.c
     dialect/support/text.c)
find_package(OpenMP REQUIRED COMPONENTS C)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h)
if(NOT DLPACK_INCLUDE_DIR)
  message(FATAL_ERROR "fuse-mlir needs DLPack's header. On Debian:\n  apt-get install libdlpack-dev")
endif()

function(fuse_as_runtime target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/capi/include)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE FUSE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C)
  fuse_warnings(${target})
endfunction()

# fuseExecutableOpen looks for Sleef and libm by name, and a linker would drop them from a program that does not call them.
set(static_sources ${runtime_sources})
list(FILTER static_sources EXCLUDE REGEX "/(object|open|relocations|symbols)\\.c$")
add_library(fuse-runtime-parts OBJECT ${static_sources})
fuse_as_runtime(fuse-runtime-parts)
target_compile_options(fuse-runtime-parts PRIVATE -fvisibility=hidden)

# The conversions to bf16 take libgcc's names, weakly, since only its later versions have them.
set(runtime_object ${PROJECT_BINARY_DIR}/runtime.o)
add_custom_command(OUTPUT ${runtime_object} VERBATIM COMMAND_EXPAND_LISTS
  DEPENDS fuse-runtime-parts $<TARGET_OBJECTS:fuse-runtime-parts>
  COMMAND ${CMAKE_LINKER} -r $<TARGET_OBJECTS:fuse-runtime-parts> -o ${runtime_object}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=fuse* ${runtime_object}
  COMMAND ${CMAKE_OBJCOPY} --redefine-sym=fuseRuntimeFloatToBfloat=__truncsfbf2 --weaken-symbol=__truncsfbf2
          --redefine-sym=fuseRuntimeDoubleToBfloat=__truncdfbf2 --weaken-symbol=__truncdfbf2 ${runtime_object})
add_library(fuse-mlir-runtime STATIC ${runtime_object})
set_target_properties(fuse-mlir-runtime PROPERTIES LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(fuse-mlir-runtime INTERFACE sleef m gomp pthread)
