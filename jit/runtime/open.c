// Makes an executable of an export's files alone.
#include "jit/runtime/executable.h"
#include "jit/runtime/format.h"
#include "jit/runtime/object.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

typedef struct {
  const char *path;
  Image *image;
  FuseExecutable **executable;
  FuseStatus *status;
} Opening;

static void openFiles(Arena *arena, void *data) {
  Opening *o = data;
  const char *objectPath = arenaFormat(arena, "%s.o", o->path);
  Text file = {.arena = arena};
  o->status = textReadFile(&file, objectPath)
                  ? mapObject(&file, objectPath, o->image)
                  : statusFormat(FUSE_ERROR_FILE, "%s: %s", objectPath, strerror(errno));
  if (!o->status)
    o->status =
        fuseExecutableLoad(o->image->exported, arenaFormat(arena, "%s.weights", o->path), o->executable);
}

static void freeImage(void *data) {
  Image *image = data;
  if (image->bytes) munmap(image->bytes, image->length);
  free(image);
}

FuseStatus *fuseExecutableOpen(const char *path, FuseExecutable **executable) {
  if (executable) *executable = NULL;
  if (!path || !executable) return nullArgument(__func__);
  Opening o = {path, calloc(1, sizeof(Image)), executable, NULL};
  if (!o.image) return statusOutOfMemory();
  if (!withArena(openFiles, &o)) o.status = statusOutOfMemory();
  if (o.status) {
    freeImage(o.image);
    return o.status;
  }
  (*executable)->code = o.image;
  (*executable)->freeCode = freeImage;
  return NULL;
}
