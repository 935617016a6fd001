// Usage: driver FAST.weights SLOW.weights. Runs two exports of sample.mlir, and prints all that it gets. With
// OPENS it is linked with neither, and its arguments are their paths.
#include <fuse-mlir/export.h>
#include <inttypes.h>
#include <stdio.h>

extern const FuseExported fast_exported, slow_exported;

/// The runtime has functions of these names too, which must not clash.
int runProgram, statusFormat, arenaCreate;

static bool succeeded(FuseStatus *status) {
  if (status) printf("error %d: %s\n", fuseStatusGetCode(status), fuseStatusGetMessage(status));
  fuseStatusDestroy(status);
  return !status;
}

static void run(const FuseExecutable *model, int64_t rows, int64_t picks, int64_t lastPick, int64_t *calls) {
  float x[3][2] = {{1, 2}, {3, 4}, {5, 6}}, grown[3][2], sines[4];
  int64_t indices[4] = {1, lastPick}, shape[] = {rows, 2};
  DLDataType real = fuseDTypeToDLPack(FUSE_F32), integer = fuseDTypeToDLPack(FUSE_I64);
  DLTensor inputs[] = {{x, {kDLCPU, 0}, 2, real, .shape = shape},
                       {indices, {kDLCPU, 0}, 1, integer, .shape = &picks},
                       {calls, {kDLCPU, 0}, 0, .dtype = integer}};
  DLTensor outputs[] = {{grown, {kDLCPU, 0}, 2, real, .shape = shape},
                        {sines, {kDLCPU, 0}, 1, real, .shape = &picks}};
  FuseLayout layouts[2];
  if (!succeeded(fuseExecutableInferOutputs(model, inputs, 3, layouts, 2)) ||
      !succeeded(fuseRun(model, inputs, 3, outputs, 2, NULL)))
    return;
  printf("call %" PRId64 ", %" PRId64 " bytes:", *calls, layouts[0].bytes);
  for (int64_t i = 0; i < rows; i++) printf(" %g %g", grown[i][0], grown[i][1]);
  printf("; %.4f %.4f\n", sines[0], sines[1]);
}

static FuseStatus *load(int which, const char *path, FuseExecutable **model) {
#ifdef OPENS
  (void)which;
  return fuseExecutableOpen(path, model);
#else
  return fuseExecutableLoad(which ? &slow_exported : &fast_exported, path, model);
#endif
}

int main(int argumentCount, char **arguments) {
  for (int i = 0; i < 2; i++) {
    FuseExecutable *model;
    int64_t calls = 0;
    if (!succeeded(load(i, i + 1 < argumentCount ? arguments[i + 1] : NULL, &model))) return 1;
    printf("%d inputs, the first with %s rows; it writes the last: %d\n", fuseExecutableGetInputCount(model),
           fuseExecutableGetInputType(model, 0)->sizes.items[0].expression,
           fuseExecutableWritesInput(model, 2));
    run(model, 1, 2, 2, &calls);
    run(model, 3, 2, 0, &calls);
    run(model, 1, 2, 3, &calls);
    run(model, 1, 4, 0, &calls);
    fuseExecutableDestroy(model);
  }
  return 0;
}
