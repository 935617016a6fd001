# Finds MLIR, LLVM and the other libraries. The target fuse-llvm links MLIR with its C API.

find_package(MLIR CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_library(SLEEF_LIBRARY sleef)
find_library(JANSSON_LIBRARY jansson)
if(NOT MLIR_FOUND OR NOT LLVM_VERSION_MAJOR EQUAL 22 OR NOT SLEEF_LIBRARY
   OR NOT JANSSON_LIBRARY OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "fuse-mlir needs MLIR 22, clang++, Sleef and Jansson. On Debian:\n"
          "  apt-get install libmlir-22-dev mlir-22-tools llvm-22-dev clang-22 libsleef-dev libjansson-dev")
endif()
find_package(Threads REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_library(fuse-llvm INTERFACE)
target_include_directories(fuse-llvm SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})

# Archives are linked as files. Their CMake targets would bring both static and shared copies of LLVM's code.
if(SKBUILD)
  # The Python package holds the parts that it uses, and hides them from any other LLVM in the process.
  find_library(ZLIB_LIBRARY NAMES z libz.so.1 REQUIRED)
  find_library(ZSTD_LIBRARY NAMES zstd libzstd.so.1 REQUIRED)
  file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
  target_link_libraries(fuse-llvm INTERFACE -Wl,--start-group ${archives} -Wl,--end-group ${ZLIB_LIBRARY} ${ZSTD_LIBRARY})
  target_link_options(fuse-llvm INTERFACE LINKER:--gc-sections)
else()
  # libMLIR.so has no C API.
  foreach(part RegisterEverything Target Affine Arith Bufferization ControlFlow Func Linalg LLVM Math MemRef SCF Tensor Vector IR)
    target_link_libraries(fuse-llvm INTERFACE $<TARGET_FILE:MLIRCAPI${part}>)
  endforeach()
  target_link_libraries(fuse-llvm INTERFACE MLIR LLVM)
endif()
