# A project of its own. After installing fuse-mlir:
#   cmake -S examples/compiler -B /tmp/compiler -DCMAKE_PREFIX_PATH=$HOME/.local
#   cmake --build /tmp/compiler && /tmp/compiler/tosa-compiler examples/compiler/model.mlir
cmake_minimum_required(VERSION 3.25)
project(tosa-compiler LANGUAGES C)

find_package(FuseMLIR 0.1 REQUIRED)

add_executable(tosa-compiler compiler.c)
target_link_libraries(tosa-compiler PRIVATE FuseMLIR::fuse-mlir FuseMLIR::mlir-c)
target_compile_definitions(tosa-compiler PRIVATE RUNNER_LIBRARY="$<TARGET_FILE:FuseMLIR::fuse-mlir-runner>")
