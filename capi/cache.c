// Entries of the disk cache that belong to a front end.
#include "jit/cache.h"
#include "capi/handles.h"

#include <fuse-mlir/cache.h>

typedef struct {
  const char *key; ///< Null to touch no entry.
  MlirStringRef contents;
  FuseWriteFunction write; ///< Null to store the contents.
  void *user;
  bool isOn;
  FuseStatus *status;
} Visit;

static void visitEntry(Arena *arena, void *data) {
  Visit *v = data;
  DiskStore store;
  v->status = findStore(arena, &store);
  v->isOn = !v->status && store.folder;
  if (!v->isOn || !v->key) return;
  Digest key = digestOf(arenaFormat(arena, "front end %s", v->key), (MlirOperation){0});
  if (!v->write) storeWrite(arena, &store, &key, v->contents);
  else if (storeRead(arena, &store, &key, &v->contents))
    v->write(v->user, v->contents.data, v->contents.length);
}

static FuseStatus *visit(Visit *v) { return withArena(visitEntry, v) ? v->status : statusOutOfMemory(); }

FuseStatus *fuseCacheIsOn(bool *isOn) {
  if (!isOn) return nullArgument(__func__);
  Visit v = {0};
  FuseStatus *status = visit(&v);
  *isOn = v.isOn;
  return status;
}

FuseStatus *fuseCacheRead(const char *key, FuseWriteFunction write, void *user) {
  return key && write ? visit(&(Visit){.key = key, .write = write, .user = user}) : nullArgument(__func__);
}

FuseStatus *fuseCacheWrite(const char *key, const char *contents, size_t length) {
  return key && contents ? visit(&(Visit){.key = key, .contents = {contents, length}})
                         : nullArgument(__func__);
}
