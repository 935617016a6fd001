// The API and its literals, from C++.
#include <cstdio>
#include <fuse-mlir/fuse-mlir.h>

int main() {
  FuseLazy *lazy = nullptr;
  FuseStatus *status = fuseLazyCreate(nullptr, &lazy);
  float elements[] = {1, 2, 3, 4};
  FuseTensor *x = fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(2, 2), elements);
  FuseTensor *flat = fuseLazyReshape(lazy, x, FUSE_SIZES(FUSE_SIZE(4)));
  FuseTensor *twice = fuseLazyCat(lazy, FUSE_TENSORS(flat, flat), 0);
  if (!status)
    status =
        fuseLazyRead(lazy, fuseLazySum(lazy, twice, FUSE_INTS(0), false, nullptr), elements, sizeof(float));
  std::printf("sum %g%s\n", static_cast<double>(elements[0]), fuseStatusGetMessage(status));
  fuseStatusDestroy(status);
  fuseLazyDestroy(lazy);
}
