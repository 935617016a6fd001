#include "fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(const char *format, ...) {
  fflush(stdout);
  fputs("fuse-run: ", stderr);
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  exit(EXIT_FAILURE);
}

void require(FuseStatus *status, const char *file) {
  if (!status) return;
  const char *message = fuseStatusGetMessage(status);
  if (strstr(message, file)) fail("%s", message);
  fail("%s: %s", file, message);
}

void *allocate(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) fail("out of memory");
  return memory;
}
