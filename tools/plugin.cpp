// What stock mlir-opt looks for in a dialect plugin and in a pass plugin.
#include "dialect/glue.h"
#include "pipeline/pass.h"

#include <mlir/CAPI/IR.h>
#include <mlir/Tools/Plugins/DialectPlugin.h>
#include <mlir/Tools/Plugins/PassPlugin.h>

extern "C" __attribute__((visibility("default"))) mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fuse", FUSE_VERSION, [](mlir::DialectRegistry *registry) {
            glueRegisterDialect(wrap(registry));
            registerFusePasses();
          }};
}

extern "C" __attribute__((visibility("default"))) mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fuse", FUSE_VERSION, registerFusePasses};
}
