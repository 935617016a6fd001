// Any bytes are either refused as a .npy file, or give a tensor that survives being written and read again.
#include "tools/fuse-run/npy.h"
#include "tools/fuse-run/fail.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static jmp_buf refusal;
static bool mayRefuse;

// These take the place of fuse-run's own, which end the program.

void fail(const char *format, ...) {
  char message[256];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (!mayRefuse) abort();
  longjmp(refusal, 1);
}

void *allocate(size_t count, size_t size) { return calloc(count ? count : 1, size); }

static FILE *emptyFile(void) {
  FILE *file = fdopen(memfd_create("npy", 0), "w+b");
  if (!file) abort();
  return file;
}

static Tensor readFromStart(FILE *file) {
  if (fseek(file, 0, SEEK_SET)) abort();
  return readNpy(file, "fuzz.npy");
}

static void checkRoundTrip(const Tensor *tensor) {
  FILE *file = emptyFile();
  writeNpy(file, tensor);
  Tensor again = readFromStart(file);
  if (again.count != tensor->count || again.layout.rank != tensor->layout.rank) abort();
  for (int64_t i = 0; again.layout.dtype == tensor->layout.dtype && i < again.count; i++)
    if (memcmp(elementAt(&again, i), elementAt(tensor, i), elementBytes(again.layout.dtype)) != 0) abort();
  free(again.memory);
  (void)fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  FILE *file = emptyFile();
  (void)fwrite(bytes, 1, length, file);
  mayRefuse = true;
  if (!setjmp(refusal)) {
    Tensor tensor = readFromStart(file);
    mayRefuse = false;
    if (tensor.count) checkRoundTrip(&tensor);
    free(tensor.memory);
  }
  (void)fclose(file);
  return 0;
}
