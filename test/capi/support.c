#include "support.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { REGION_BYTES = 4 << 20 };

/// Tests never touch the user's cache. Those of the cache choose a folder.
__attribute__((constructor)) static void turnCacheOff(void) { setenv("FUSE_CACHE_DIR", "", 1); }

DLTensor tensorOf(FuseDType dtype, void *data, FuseInts sizes) {
  return (DLTensor){
      data, {kDLCPU, 0}, sizes.count, fuseDTypeToDLPack(dtype), .shape = (int64_t *)sizes.items};
}

/// Memory between two pages that cannot be touched.
static char *mapGuarded(void) {
  size_t page = (size_t)getpagesize();
  char *memory = mmap(NULL, REGION_BYTES + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert_true(memory != MAP_FAILED && mprotect(memory + page, REGION_BYTES, PROT_READ | PROT_WRITE) == 0);
  return memory + page;
}

DLTensor guardedTensor(int number, FuseLayout *layout, bool isAtEnd) {
  static char *regions[MAX_TENSORS];
  if (number < 0 || number >= MAX_TENSORS || layout->bytes > REGION_BYTES) abort();
  if (!regions[number]) regions[number] = mapGuarded();
  char *data = regions[number] + (isAtEnd ? REGION_BYTES - layout->bytes : 0);
  memset(data, 0, (size_t)layout->bytes);
  return tensorOf(layout->dtype, data, (FuseInts){layout->sizes, layout->rank});
}

void assertStatus(FuseStatus *status, FuseStatusCode code, const char *text, const char *file, int line) {
  const char *message = fuseStatusGetMessage(status);
  bool isExpected = fuseStatusGetCode(status) == code && strstr(message, text);
  if (!isExpected)
    print_error("expected status %d with \"%s\", but got %d: %s\n", code, text, fuseStatusGetCode(status),
                message);
  fuseStatusDestroy(status);
  if (!isExpected) _fail(file, line);
}

void assertFloats(const float *actual, const float *expected, int count, const char *file, int line) {
  for (int i = 0; i < count; i++) {
    if (actual[i] == expected[i]) continue;
    print_error("element %d is %.9g, not %.9g\n", i, actual[i], expected[i]);
    _fail(file, line);
  }
}

FuseGraph *newGraph(void) {
  FuseGraph *graph;
  ASSERT_OK(fuseGraphCreate(&graph));
  return graph;
}

FuseGraph *parseText(const char *text) {
  FuseGraph *graph;
  ASSERT_OK(fuseGraphParse(text, strlen(text), "test.mlir", NULL, &graph));
  return graph;
}

FuseExecutable *finish(FuseGraph *graph) {
  FuseExecutable *executable;
  ASSERT_OK(fuseCompile(graph, NULL, &executable));
  fuseGraphDestroy(graph);
  return executable;
}

FuseExecutable *finishWith(FuseGraph *graph, FuseValue output) {
  fuseGraphAddOutput(graph, output, NO_STRIDES);
  return finish(graph);
}

void appendText(void *user, const char *text, size_t length) {
  char **string = user;
  size_t used = *string ? strlen(*string) : 0;
  char *longer = realloc(*string, used + length + 1);
  if (!longer) abort();
  memcpy(longer + used, text, length);
  longer[used + length] = '\0';
  *string = longer;
}

char cacheFolder[PATH_MAX];

int makeCacheFolder(void **state) {
  (void)state;
  snprintf(cacheFolder, sizeof cacheFolder, "%s/fuse-cache-XXXXXX",
           getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  return !mkdtemp(cacheFolder) || setenv("FUSE_CACHE_DIR", cacheFolder, 1) || unsetenv("FUSE_CACHE_SIZE");
}

static int removeOne(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

int removeCacheFolder(void **state) {
  (void)state;
  return nftw(cacheFolder, removeOne, 8, FTW_DEPTH | FTW_PHYS);
}
