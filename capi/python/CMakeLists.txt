# The native parts of the Python package: two extensions, a library for each, the tools, and the op table.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
set(FUSE_WHEEL_FILES "" CACHE PATH "What tools/wheel adds: the folders `openmp` and `licenses`")

function(fuse_extension name library)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${public_folders})
  target_link_libraries(${name} PRIVATE ${library} Python::Module)
  # The stable ABI has calls where the other has macros.
  target_compile_options(${name} PRIVATE -fno-plt)
  fuse_warnings(${name})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden PREFIX "" SUFFIX .abi3.so INSTALL_RPATH "$ORIGIN")
endfunction()

fuse_sources(native_sources .)
fuse_sources(runner_sources runtime)
fuse_extension(_native fuse-mlir ${native_sources})
fuse_extension(_runtime fuse-mlir-runner ${runner_sources} library.c objects.c signals.c status.c)

# MLIR's passes for GPUs register every target of LLVM's. Empty functions keep those that we cannot use out of the library.
set(unused_targets ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused_targets AArch64 X86)
set(functions "")
foreach(part Target TargetInfo TargetMC AsmParser AsmPrinter)
  list(TRANSFORM unused_targets REPLACE ".+" "void LLVMInitialize\\0${part}(void) {}\n" OUTPUT_VARIABLE lines)
  string(APPEND functions ${lines})
endforeach()
file(CONFIGURE OUTPUT unused_targets.c CONTENT "@functions@" @ONLY)
target_sources(fuse-mlir PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/unused_targets.c link/glibc.c)

# libstdc++ is linked in, as LLVM is, so that the package loads none that a later import would find too old.
fuse_add_sources(fuse-mlir AS fuse-opt ${PROJECT_SOURCE_DIR}/tools/fuse-opt.cpp)
target_link_options(fuse-mlir PRIVATE -static-libstdc++ LINKER:-Bsymbolic LINKER:--defsym=fuseOptMain=main
                    LINKER:--strip-all)
set_target_properties(fuse-mlir fuse-mlir-runner PROPERTIES INSTALL_RPATH "$ORIGIN/openmp")

add_executable(fuse-opt link/fuse-opt.c)
target_link_libraries(fuse-opt PRIVATE fuse-mlir)
set_target_properties(fuse-opt fuse-run PROPERTIES INSTALL_RPATH "$ORIGIN/..")

add_custom_target(fuse-python)
add_dependencies(fuse-python _native _runtime fuse-opt fuse-run fuse-mlir-runtime)
install(TARGETS _native _runtime fuse-mlir fuse-mlir-runner LIBRARY DESTINATION fuse_mlir COMPONENT python)
install(TARGETS fuse-opt fuse-run RUNTIME DESTINATION fuse_mlir/bin COMPONENT python)
install(FILES "${PROJECT_BINARY_DIR}/generated/op_table.json" DESTINATION fuse_mlir COMPONENT python)

# What a C program needs to run an export.
install(TARGETS fuse-mlir-runtime ARCHIVE DESTINATION fuse_mlir/lib COMPONENT python)
foreach(folder ${public_folders})
  install(DIRECTORY ${folder}/fuse-mlir DESTINATION fuse_mlir/include COMPONENT python)
endforeach()

if(FUSE_WHEEL_FILES)
  install(DIRECTORY ${FUSE_WHEEL_FILES}/openmp DESTINATION fuse_mlir COMPONENT python)
  install(DIRECTORY ${FUSE_WHEEL_FILES}/licenses DESTINATION ${SKBUILD_METADATA_DIR} COMPONENT python)
endif()
