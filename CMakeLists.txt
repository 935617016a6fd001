cmake_minimum_required(VERSION 3.25)

# gcc's OpenMP runtime is the one that PyTorch uses. The C++ glue needs clang: with g++, the ids of
# MLIR's traits differ from those in the library.
if(NOT CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
  find_program(CMAKE_C_COMPILER gcc)
endif()
if(NOT CMAKE_CXX_COMPILER)
  find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++)
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "")
endif()

project(fuse-mlir VERSION 0.1.0 LANGUAGES C)
option(FUSE_RUNTIME_ONLY "Build only libfuse-mlir-runtime.a, which needs no LLVM and can be cross-compiled" OFF)
option(FUSE_BUILD_TESTS "Build the C tests, which need cmocka" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

function(fuse_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Werror)
endfunction()

function(fuse_sources variable)
  list(TRANSFORM ARGN APPEND "/*.c" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

include(cmake/Reuse.cmake)
include(cmake/Sanitize.cmake)
include(cmake/Runtime.cmake)
if(FUSE_RUNTIME_ONLY)
  install(TARGETS fuse-mlir-runtime)
  install(DIRECTORY capi/include/fuse-mlir TYPE INCLUDE)
  return()
endif()

enable_language(CXX)
include(cmake/Dependencies.cmake)
include(cmake/Generate.cmake)
include(cmake/Embed.cmake)

# The dialect and the passes: all that fuse-opt and the plugin need.
fuse_sources(compiler_sources dialect dialect/* pipeline pipeline/*)
add_library(fuse-compiler OBJECT ${PROJECT_BINARY_DIR}/generated/op_table.c
            ${PROJECT_BINARY_DIR}/generated/lowering_table.c)
fuse_add_sources(fuse-compiler ${compiler_sources} dialect/Dialect.cpp pipeline/Passes.cpp pipeline/explain/Glue.cpp)
add_dependencies(fuse-compiler fuse-generated)
set(public_folders ${PROJECT_SOURCE_DIR}/capi/include ${PROJECT_BINARY_DIR}/include)
target_include_directories(fuse-compiler PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${public_folders})
target_compile_definitions(fuse-compiler PUBLIC _GNU_SOURCE FUSE_VERSION="${PROJECT_VERSION}")
target_compile_options(fuse-compiler PUBLIC $<$<COMPILE_LANGUAGE:C>:-fvisibility=hidden>
                       $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>)
target_link_libraries(fuse-compiler PUBLIC fuse-llvm Threads::Threads m)
fuse_warnings(fuse-compiler)

fuse_sources(library_sources jit jit/runtime jit/tune capi capi/explain capi/lazy)
add_library(fuse-mlir SHARED)
fuse_add_sources(fuse-mlir ${library_sources} ${generated_entry_points})
target_include_directories(fuse-mlir PUBLIC "$<BUILD_INTERFACE:${public_folders}>")
target_link_libraries(fuse-mlir PRIVATE fuse-compiler OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS}
                      ${JANSSON_LIBRARY})
# Only generated code calls these, so the linker must be told to keep them. The library cannot be
# unloaded, because threads keep memory that it frees when they end. The disk cache tells builds apart by their ids.
set(libraries_of_generated_code -Wl,--push-state,--no-as-needed ${SLEEF_LIBRARY} m gcc_s -Wl,--pop-state)
target_link_libraries(fuse-mlir PRIVATE ${libraries_of_generated_code})
set(exports ${PROJECT_SOURCE_DIR}/capi/$<$<BOOL:${SKBUILD}>:python/link/>exports.map)
target_link_options(fuse-mlir PRIVATE LINKER:--version-script=${exports} LINKER:-z,defs LINKER:-z,nodelete LINKER:--build-id)
# libMLIR is only in LLVM's own folder. That may have a libgomp.so.1 that is really another OpenMP
# runtime, so the folder of the real one is searched first.
file(REAL_PATH "${OpenMP_gomp_LIBRARY}" openmp_runtime)
cmake_path(GET openmp_runtime PARENT_PATH openmp_folder)
set_target_properties(fuse-mlir PROPERTIES LINKER_LANGUAGE CXX BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "${openmp_folder};${LLVM_LIBRARY_DIR}")
fuse_warnings(fuse-mlir)

# libfuse-mlir-runner.so is the runtime as a shared library, for mlir-runner and for opening exports. It has a name of
# its own, so that -lfuse-mlir-runtime stays static.
add_library(fuse-mlir-runner SHARED)
fuse_add_sources(fuse-mlir-runner ${runtime_sources})
set_target_properties(fuse-mlir-runner PROPERTIES LINKER_LANGUAGE C)
fuse_as_runtime(fuse-mlir-runner)
target_link_libraries(fuse-mlir-runner PRIVATE Threads::Threads ${libraries_of_generated_code})
target_link_options(fuse-mlir-runner PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/jit/runtime/runner.map
                    LINKER:-z,defs LINKER:-z,nodelete)

if(SKBUILD)
  add_subdirectory(tools/fuse-run)
  add_subdirectory(capi/python)
  return()
elseif(FUSE_BUILD_FUZZERS)
  add_subdirectory(test/fuzz)
  return()
endif()

add_executable(fuse-opt)
fuse_add_sources(fuse-opt tools/fuse-opt.cpp)
add_library(FusePlugin MODULE)
fuse_add_sources(FusePlugin tools/plugin.cpp)
set_target_properties(FusePlugin PROPERTIES PREFIX "")
foreach(tool fuse-opt FusePlugin)
  target_link_libraries(${tool} PRIVATE fuse-compiler)
  set_target_properties(${tool} PROPERTIES LINKER_LANGUAGE CXX)
  fuse_warnings(${tool})
endforeach()

add_subdirectory(tools/fuse-run)
add_subdirectory(tools/benchmark)
add_subdirectory(examples)
include(cmake/Install.cmake)
if(FUSE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
