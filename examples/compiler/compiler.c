// A compiler from TOSA to native code. All of it is upstream's, but for one line of its pipeline.
#include <fuse-mlir/mlir.h>

#include <mlir-c/ExecutionEngine.h>
#include <mlir-c/RegisterEverything.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef RUNNER_LIBRARY
#define RUNNER_LIBRARY "libfuse-mlir-runner.so"
#endif

static const char PIPELINE[] =
    "func.func(tosa-to-linalg-named,tosa-to-linalg,tosa-to-arith,tosa-to-tensor),"
    "fuse-codegen-pipeline," // Without this line, the same program runs as scalar loops.
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},"
    "buffer-deallocation-pipeline,convert-bufferization-to-memref,convert-linalg-to-loops,"
    "expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts";

/// Upstream's descriptor of a memref of rank 3.
typedef struct {
  float *allocated, *data;
  int64_t offset, sizes[3], strides[3];
} Memref;

static void require(bool holds, const char *problem) {
  if (holds) return;
  fprintf(stderr, "%s\n", problem);
  exit(EXIT_FAILURE);
}

static MlirExecutionEngine compile(MlirContext context, MlirModule module) {
  MlirPassManager manager =
      mlirPassManagerCreateOnOperation(context, mlirStringRefCreateFromCString("builtin.module"));
  FuseStatus *status = fuseMlirAddPasses(context, mlirPassManagerGetAsOpPassManager(manager), PIPELINE);
  require(!status, fuseStatusGetMessage(status));
  require(mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, mlirModuleGetOperation(module))),
          "the model cannot be compiled");
  mlirPassManagerDestroy(manager);
  mlirRegisterAllLLVMTranslations(context);
  MlirStringRef runner = mlirStringRefCreateFromCString(RUNNER_LIBRARY);
  return mlirExecutionEngineCreate(module, 2, 1, &runner, false, true);
}

int main(int argumentCount, char **arguments) {
  require(argumentCount == 2, "usage: tosa-compiler model.mlir");
  MlirContext context = mlirContextCreate();
  require(!fuseMlirRegister(context), "the dialects cannot be registered");
  MlirModule module = mlirModuleCreateParseFromFile(context, mlirStringRefCreateFromCString(arguments[1]));
  require(module.ptr, "the model cannot be read");
  MlirExecutionEngine engine = compile(context, module);
  require(engine.ptr, "there is no native code");
  void (*classify)(Memref *result, Memref *x) = (void (*)(Memref *, Memref *))mlirExecutionEngineLookup(
      engine, mlirStringRefCreateFromCString("_mlir_ciface_classify"));
  require(classify, "the model has no function called classify");

  float rows[2][4] = {{1, 2, 3, 4}, {0, 0, 0, 9}};
  Memref x = {rows[0], rows[0], 0, {1, 2, 4}, {8, 4, 1}}, shares;
  classify(&shares, &x);
  for (int row = 0; row < shares.sizes[1]; row++) {
    const float *share = shares.data + shares.offset + row * shares.strides[1];
    printf("%.3f %.3f %.3f\n", share[0], share[1], share[2]);
  }
  free(shares.allocated);
  mlirExecutionEngineDestroy(engine);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  return EXIT_SUCCESS;
}
