# Makes the dialect's C++ classes, and all that comes from the op table. The target is fuse-generated.

set(tables ${PROJECT_SOURCE_DIR}/dialect/Dialect.td ${PROJECT_SOURCE_DIR}/dialect/Schema.td
           ${PROJECT_SOURCE_DIR}/dialect/Ops.td)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)

function(fuse_tablegen tool action name)
  set(output ${PROJECT_BINARY_DIR}/generated/${name})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${output} DEPENDS ${tables} VERBATIM
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/${tool} ${action} ${includes} -I${PROJECT_SOURCE_DIR}/dialect
            ${PROJECT_SOURCE_DIR}/dialect/Dialect.td --write-if-changed -o ${output})
  set(generated_files ${generated_files} ${output} PARENT_SCOPE)
endfunction()

fuse_tablegen(mlir-tblgen -gen-dialect-decls Dialect.h.inc)
fuse_tablegen(mlir-tblgen -gen-dialect-defs Dialect.cpp.inc)
fuse_tablegen(mlir-tblgen -gen-typedef-decls Types.h.inc)
fuse_tablegen(mlir-tblgen -gen-typedef-defs Types.cpp.inc)
fuse_tablegen(mlir-tblgen "-gen-attrdef-decls;-attrdefs-dialect=fuse" Attributes.h.inc)
fuse_tablegen(mlir-tblgen "-gen-attrdef-defs;-attrdefs-dialect=fuse" Attributes.cpp.inc)
fuse_tablegen(mlir-tblgen -gen-op-decls Ops.h.inc)
fuse_tablegen(mlir-tblgen -gen-op-defs Ops.cpp.inc)
fuse_tablegen(llvm-tblgen --dump-json records.json)

set(from_table generated/shape_rules.h generated/op_table.c generated/lowering_rules.h generated/lowering_table.c
               generated/builders.c generated/op_table.json generated/ops.md include/fuse-mlir/ops.h
               generated/lazy_ops.c include/fuse-mlir/lazy_ops.h)
list(TRANSFORM from_table PREPEND ${PROJECT_BINARY_DIR}/)
add_custom_command(OUTPUT ${from_table} VERBATIM
  DEPENDS ${PROJECT_SOURCE_DIR}/dialect/generate.py ${PROJECT_BINARY_DIR}/generated/records.json
  COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/dialect/generate.py
          ${PROJECT_BINARY_DIR}/generated/records.json ${PROJECT_BINARY_DIR})
add_custom_target(fuse-generated DEPENDS ${generated_files} ${from_table})
set(generated_entry_points ${PROJECT_BINARY_DIR}/generated/builders.c ${PROJECT_BINARY_DIR}/generated/lazy_ops.c)
