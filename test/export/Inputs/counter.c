// Usage: counter PATH. Opens an export of counter.mlir, and runs two instances of it.
#include <fuse-mlir/export.h>
#include <stdio.h>
#include <stdlib.h>

static void check(FuseStatus *status) {
  if (!status) return;
  puts(fuseStatusGetMessage(status));
  fuseStatusDestroy(status);
  exit(1);
}

static void run(const char *name, const FuseExecutable *counter) {
  float x[] = {1, 2}, sum[2];
  DLTensor input = {x, {kDLCPU, 0}, 1, fuseDTypeToDLPack(FUSE_F32), .shape = &(int64_t){2}}, output = input;
  output.data = sum;
  check(fuseRun(counter, &input, 1, &output, 1, NULL));
  printf("%s %g %g\n", name, sum[0], sum[1]);
}

int main(int argumentCount, char **arguments) {
  FuseExecutable *first, *second;
  check(fuseExecutableOpen(arguments[argumentCount - 1], &first));
  printf("%s: from %s to %s, with %s\n", fuseExecutableGetCpu(first), fuseExecutableGetInputName(first, 0),
         fuseExecutableGetOutputName(first, 0), fuseExecutableGetStateName(first, 0));
  run("first", first);
  run("first", first);
  check(fuseExecutableCreateInstance(first, &second));
  fuseExecutableDestroy(first);
  run("second", second);
  check(fuseExecutableResetState(second));
  run("reset", second);
  fuseExecutableDestroy(second);
}
