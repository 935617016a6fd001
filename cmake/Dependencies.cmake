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

# libMLIR.so has no C API. The archives that do are linked as files, because their CMake targets would
# bring static copies of all of MLIR.
set(capi_parts RegisterEverything Target Affine Arith Bufferization ControlFlow Func Linalg LLVM Math MemRef SCF Tensor Vector IR)
add_library(fuse-llvm INTERFACE)
foreach(part ${capi_parts})
  target_link_libraries(fuse-llvm INTERFACE $<TARGET_FILE:MLIRCAPI${part}>)
endforeach()
target_link_libraries(fuse-llvm INTERFACE MLIR LLVM)
target_include_directories(fuse-llvm SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
