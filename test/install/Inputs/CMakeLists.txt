cmake_minimum_required(VERSION 3.25)
project(consumer C)

find_package(FuseMLIR 0.1 REQUIRED)
add_executable(softmax softmax.c)
target_link_libraries(softmax PRIVATE FuseMLIR::fuse-mlir)
if(NOT EXISTS "${FuseMLIR_PLUGIN}")
  message(FATAL_ERROR "There is no plugin at ${FuseMLIR_PLUGIN}")
endif()
