#include "jit/runtime/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct FuseStatus {
  FuseStatusCode code;
  char *message;
};

static FuseStatus outOfMemory = {FUSE_ERROR_MEMORY, "out of memory"};

FuseStatus *statusOutOfMemory(void) { return &outOfMemory; }

FuseStatus *statusFormatList(FuseStatusCode code, const char *format, va_list arguments) {
  FuseStatus *status = malloc(sizeof *status);
  if (!status) return &outOfMemory;
  status->code = code;
  if (vasprintf(&status->message, format, arguments) >= 0) return status;
  free(status);
  return &outOfMemory;
}

FuseStatus *statusFormat(FuseStatusCode code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  FuseStatus *status = statusFormatList(code, format, arguments);
  va_end(arguments);
  return status;
}

FuseStatus *fuseStatusCreate(FuseStatusCode code, const char *message) {
  return code == FUSE_OK ? NULL : statusFormat(code, "%s", message ? message : "");
}

FuseStatusCode fuseStatusGetCode(const FuseStatus *status) { return status ? status->code : FUSE_OK; }
const char *fuseStatusGetMessage(const FuseStatus *status) { return status ? status->message : ""; }

void fuseStatusDestroy(FuseStatus *status) {
  if (!status || status == &outOfMemory) return;
  free(status->message);
  free(status);
}
