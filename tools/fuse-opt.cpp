// mlir-opt, with the fuse dialect, passes and pipelines.
#include "dialect/glue.h"
#include "pipeline/pass.h"

#include <mlir/CAPI/IR.h>
#include <mlir/InitAllDialects.h>
#include <mlir/InitAllExtensions.h>
#include <mlir/InitAllPasses.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  glueRegisterDialect(wrap(&registry));
  mlir::registerAllPasses();
  registerFusePasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "fuse-mlir optimizer driver\n", registry));
}
