# The wheel's native parts: the extension, the library beside it, and the op table.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

Python_add_library(_native MODULE WITH_SOABI call_outs.c executable.c explanation.c export.c graph.c module.c objects.c options.c overlaps.c profiler.c signals.c status.c structure.c tensors.c weights.c)
target_link_libraries(_native PRIVATE fuse-mlir)
fuse_warnings(_native)
set_target_properties(_native PROPERTIES C_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN")

install(TARGETS _native fuse-mlir LIBRARY DESTINATION fuse_mlir COMPONENT python NAMELINK_SKIP)
install(FILES "${PROJECT_BINARY_DIR}/generated/op_table.json" DESTINATION fuse_mlir COMPONENT python)

# What a C program needs to run an export.
add_dependencies(_native fuse-mlir-runtime)
install(TARGETS fuse-mlir-runtime ARCHIVE DESTINATION fuse_mlir/lib COMPONENT python)
foreach(folder ${public_folders})
  install(DIRECTORY ${folder}/fuse-mlir DESTINATION fuse_mlir/include COMPONENT python)
endforeach()
