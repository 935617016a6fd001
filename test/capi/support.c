#include "support.h"

#include <stdlib.h>
#include <string.h>

/// Tests never touch the user's cache. Those of the cache choose a folder.
__attribute__((constructor)) static void turnCacheOff(void) { setenv("FUSE_CACHE_DIR", "", 1); }

DLTensor tensorOf(FuseDType dtype, void *data, FuseInts sizes) {
  return (DLTensor){
      data, {kDLCPU, 0}, sizes.count, fuseDTypeToDLPack(dtype), .shape = (int64_t *)sizes.items};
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
