# Makes files into C strings: the style and the script of the HTML explanation, and the helpers of fuse-codegen.

function(fuse_embed name file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  set(page "${page}static const char ${name}[] = \"${bytes}\";\n" PARENT_SCOPE)
endfunction()

fuse_embed(PAGE_STYLE ${PROJECT_SOURCE_DIR}/capi/explain/page.css)
fuse_embed(PAGE_SCRIPT ${PROJECT_SOURCE_DIR}/capi/explain/page.js)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/page.h CONTENT "@page@" @ONLY)

set(page "")
fuse_embed(HELPERS ${PROJECT_SOURCE_DIR}/pipeline/embed/helpers.mlir)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/helpers.h CONTENT "@page@" @ONLY)
