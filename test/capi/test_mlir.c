// Our pipelines in a caller's own MLIR context and pass manager.
#include "support.h"

#include <fuse-mlir/mlir.h>
#include <mlir-c/Diagnostics.h>
#include <mlir-c/Dialect/Arith.h>
#include <mlir-c/Dialect/Func.h>
#include <mlir-c/Dialect/Linalg.h>
#include <stdlib.h>
#include <string.h>

static const char LINALG[] = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {\n"
                             "  %sum = linalg.add ins(%x, %x : tensor<2xf32>, tensor<2xf32>) outs(%x : "
                             "tensor<2xf32>) -> tensor<2xf32>\n"
                             "  %y = linalg.mul ins(%sum, %x : tensor<2xf32>, tensor<2xf32>) outs(%x : "
                             "tensor<2xf32>) -> tensor<2xf32>\n"
                             "      loc(\"model.py\":7:1)\n"
                             "  return %y : tensor<2xf32>\n"
                             "}";

/// It has threads, and only the dialects that its own text needs.
static MlirContext callersContext(void) {
  MlirContext context = mlirContextCreateWithThreading(true);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__arith__(), context);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__func__(), context);
  mlirDialectHandleLoadDialect(mlirGetDialectHandle__linalg__(), context);
  return context;
}

static MlirModule parse(MlirContext context, const char *text) {
  MlirModule module = mlirModuleCreateParse(context, mlirStringRefCreateFromCString(text));
  assert_non_null(module.ptr);
  return module;
}

static void appendPiece(MlirStringRef piece, void *text) { appendText(text, piece.data, piece.length); }

static MlirLogicalResult appendDiagnostic(MlirDiagnostic diagnostic, void *text) {
  mlirDiagnosticPrint(diagnostic, appendPiece, text);
  return mlirLogicalResultSuccess();
}

/// Checks what the module is afterwards, or else what its errors say. Destroys the context.
static void assertPassesGive(MlirContext context, const char *source, const char *passes,
                             const char *expected) {
  char *text = NULL;
  MlirModule module = parse(context, source);
  MlirPassManager manager =
      mlirPassManagerCreateOnOperation(context, mlirStringRefCreateFromCString("builtin.module"));
  mlirContextAttachDiagnosticHandler(context, appendDiagnostic, (void *)&text, NULL);
  ASSERT_OK(fuseMlirAddPasses(context, mlirPassManagerGetAsOpPassManager(manager), passes));
  if (mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(manager, mlirModuleGetOperation(module))))
    mlirOperationPrint(mlirModuleGetOperation(module), appendPiece, (void *)&text);
  if (!text || !strstr(text, expected)) fail_msg("no \"%s\" in:\n%s", expected, text);
  free(text);
  mlirPassManagerDestroy(manager);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
}

TEST(pipelinesRunInTheCallersContext) {
  assertPassesGive(callersContext(), LINALG, "fuse-fusion-pipeline,canonicalize", "call @main_kernel_0");
  assertPassesGive(callersContext(), LINALG, "fuse-codegen-pipeline", "call @fuse.group.0");
  assertPassesGive(callersContext(), LINALG, "fuse-host-pipeline", "llvm.func @_mlir_ciface_main");
  assertPassesGive(callersContext(), LINALG, "fuse-executable-pipeline", "llvm.func @fuse.run.main");
  assertPassesGive(callersContext(), LINALG, "fuse-executable-pipeline{mode=reference}",
                   "llvm.func @fuse.run.main");
}

static FuseGraph *parseGraph(const char *text) {
  FuseGraph *graph;
  ASSERT_OK(fuseGraphParse(text, strlen(text), "model.mlir", NULL, &graph));
  return graph;
}

TEST(scalarKernelsCanBeRefused) {
  FuseGraph *slow = parseGraph("func.func @main(%x: tensor<64xf32>, %start: tensor<f32>) -> tensor<f32> {\n"
                               "  %y = linalg.reduce { arith.divf } ins(%x : tensor<64xf32>)\n"
                               "      outs(%start : tensor<f32>) dimensions = [0]\n"
                               "  return %y : tensor<f32>\n}");
  FuseGraph *fast = parseGraph(LINALG);
  FuseExecutable *executable;
  ASSERT_OK(fuseCompile(slow, NULL, &executable));
  fuseExecutableDestroy(executable);
  FuseCompileOptions options = {.structSize = sizeof options, .refusesScalarKernels = true};
  ASSERT_FAILS(fuseCompile(slow, &options, &executable), FUSE_ERROR_GRAPH,
               "model.mlir:2:8: this would run as scalar loops");
  ASSERT_OK(fuseCompile(fast, &options, &executable));
  fuseExecutableDestroy(executable);
  fuseGraphDestroy(slow);
  fuseGraphDestroy(fast);
}

TEST(aFunctionNamesItsElements) {
  FuseGraph *graph = parseGraph("func.func @main(%x: memref<2xui32>, %y: complex<f64>) -> complex<f64> {\n"
                                "  return %y : complex<f64>\n}");
  assert_string_equal(fuseGraphGetInputElement(graph, 0), "ui32");
  assert_string_equal(fuseGraphGetOutputElement(graph, 0), "complex<f64>");
  assert_null(fuseGraphGetInputElement(graph, 2));
  assert_null(fuseGraphGetOutputElement(NULL, 0));
  fuseGraphDestroy(graph);
}

TEST(aGraphsErrorsGoToTheCallersHandler) {
  MlirContext context = callersContext();
  ASSERT_OK(fuseMlirRegister(context));
  assertPassesGive(context,
                   "!t = !fuse.tensor<[2], f32>\n"
                   "fuse.graph @main() -> !t {\n  %x = fuse.neg %x : (!t) -> !t\n  fuse.return %x : !t\n}",
                   "fuse-fusion-pipeline", "cycle");
}

TEST(badPassesAreRefused) {
  MlirContext context = callersContext();
  MlirPassManager manager = mlirPassManagerCreate(context);
  ASSERT_FAILS(fuseMlirAddPasses(context, mlirPassManagerGetAsOpPassManager(manager),
                                 "fuse-executable-pipeline{mode=x}"),
               FUSE_ERROR_ARGUMENT, "'mode' must be");
  mlirPassManagerDestroy(manager);
  mlirContextDestroy(context);
}

TEST(aModuleInMemoryCompilesWithItsLocations) {
  MlirContext context = callersContext();
  MlirModule module = parse(context, LINALG);
  FuseGraph *graph;
  ASSERT_OK(fuseGraphFromMlir(module, NULL, &graph));
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  FuseExecutable *executable = finish(graph);
  const FuseStep *kernel = fuseExecutableGetStep(executable, 0);
  assert_string_equal(kernel->origins[kernel->originCount - 1].frames[0].file, "model.py");
  float x[] = {2, 3}, y[2];
  ASSERT_OK(fuseRun(executable, (DLTensor[]){TENSOR(FUSE_F32, x, 2)}, 1, (DLTensor[]){TENSOR(FUSE_F32, y, 2)},
                    1, NULL));
  ASSERT_FLOATS(y, 8, 18);
  fuseExecutableDestroy(executable);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(pipelinesRunInTheCallersContext),
      cmocka_unit_test(scalarKernelsCanBeRefused),
      cmocka_unit_test(aFunctionNamesItsElements),
      cmocka_unit_test(aGraphsErrorsGoToTheCallersHandler),
      cmocka_unit_test(badPassesAreRefused),
      cmocka_unit_test(aModuleInMemoryCompilesWithItsLocations),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
