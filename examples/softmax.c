// Builds softmax(x + bias) for any number of rows, compiles it to one kernel, and runs it.
#include <fuse-mlir/fuse-mlir.h>
#include <stdio.h>
#include <stdlib.h>

#define HERE(label) (&(FuseOrigin){label, .frames = &(FuseFrame){__FILE__, __LINE__, 0, __func__}, 1})

static void check(FuseStatus *status) {
  if (!status) return;
  fprintf(stderr, "%s\n", fuseStatusGetMessage(status));
  exit(EXIT_FAILURE);
}

int main(void) {
  FuseGraph *graph;
  check(fuseGraphCreate(&graph));
  FuseType rows = {FUSE_F32, .sizes = FUSE_SIZES(FUSE_SYMBOL("n"), FUSE_SIZE(3))};
  FuseValue x = fuseGraphAddInput(graph, rows);
  FuseValue bias = fuseGraphAddLiteral(graph, FUSE_F32, FUSE_INTS(3), (float[]){0, 1, 2});
  fuseGraphPushOrigin(graph, HERE("logits"));
  FuseValue logits = fuseAdd(graph, x, bias);
  fuseGraphPopOrigin(graph);
  fuseGraphPushOrigin(graph, HERE("probabilities"));
  fuseGraphAddOutput(graph, fuseSoftmax(graph, logits, -1), (FuseSizes){0});
  fuseGraphPopOrigin(graph);

  FuseExecutable *executable;
  check(fuseCompile(graph, NULL, &executable)); // Also reports any mistake in building.
  fuseGraphDestroy(graph);
  const FuseStep *kernel = fuseExecutableGetStep(executable, 0);
  for (const FuseOrigin *origin = kernel->origins; origin < kernel->origins + kernel->originCount; origin++)
    printf("%s has %s, from line %d\n", kernel->name, origin->name, origin->frames[0].line);

  float in[2][3] = {{0, 0, 0}, {2, 1, 0}}, out[2][3];
  DLTensor input = {in, {kDLCPU, 0}, 2, fuseDTypeToDLPack(FUSE_F32), .shape = (int64_t[]){2, 3}};
  DLTensor output = input;
  output.data = out;
  check(fuseRun(executable, &input, 1, &output, 1, NULL));
  for (int row = 0; row < 2; row++) printf("%.3f %.3f %.3f\n", out[row][0], out[row][1], out[row][2]);
  fuseExecutableDestroy(executable);
}
