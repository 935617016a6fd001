// Classifies a picture with the ResNet-18 that resnet18.py exported. It needs no LLVM, Python or PyTorch.
#include <fuse-mlir/export.h>
#include <stdio.h>
#include <stdlib.h>

/// As resnet18.h declares it.
extern const FuseExported resnet18_exported;

enum { SIDE = 224, CLASSES = 1000, SHOWN = 5, NAME_BYTES = 256 };

static void require(bool holds, const char *subject, const char *problem) {
  if (holds) return;
  fprintf(stderr, "classify: %s%s\n", subject, problem);
  exit(EXIT_FAILURE);
}

static void check(FuseStatus *status) { require(!status, fuseStatusGetMessage(status), ""); }

int main(int argumentCount, char **arguments) {
  static unsigned char pixels[SIDE][SIDE][3];
  static char names[CLASSES][NAME_BYTES];
  require(argumentCount == 4, "usage: classify resnet18.weights classes.txt PICTURE.rgb", "");
  FILE *file = fopen(arguments[2], "r");
  for (int i = 0; i < CLASSES; i++)
    require(file && fgets(names[i], NAME_BYTES, file), arguments[2], ": cannot read 1000 lines");
  fclose(file);
  file = fopen(arguments[3], "rb");
  require(file && fread(pixels, sizeof pixels, 1, file) == 1 && fgetc(file) == EOF, arguments[3],
          ": expected 224 by 224 pixels of three bytes");
  fclose(file);

  FuseExecutable *model;
  float probabilities[CLASSES];
  DLTensor input = {pixels, {kDLCPU, 0}, 3, fuseDTypeToDLPack(FUSE_U8), .shape = (int64_t[]){SIDE, SIDE, 3}};
  DLTensor output = {
      probabilities, {kDLCPU, 0}, 1, fuseDTypeToDLPack(FUSE_F32), .shape = (int64_t[]){CLASSES}};
  check(fuseExecutableLoad(&resnet18_exported, arguments[1], &model));
  check(fuseRun(model, &input, 1, &output, 1, NULL));
  fuseExecutableDestroy(model);

  for (int place = 0; place < SHOWN; place++) {
    int best = 0;
    for (int i = 1; i < CLASSES; i++) best = probabilities[i] > probabilities[best] ? i : best;
    printf("%8.4f%% %4d %s", 100 * probabilities[best], best, names[best]);
    probabilities[best] = -1;
  }
}
