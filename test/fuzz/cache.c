// The reader of the disk cache. A file with a wrong checksum is a miss. Any contents behind a right checksum
// are unpacked or refused; the objects in them are code, which is trusted, so they are not linked here.
#include "jit/cache.h"
#include "dialect/glue.h"
#include "dialect/ir.h"

#include <glob.h>
#include <llvm-c/Core.h>
#include <mlir-c/Diagnostics.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ORIGINS = 16 };

static MlirLogicalResult ignore(MlirDiagnostic diagnostic, void *data) {
  (void)diagnostic, (void)data;
  return mlirLogicalResultSuccess();
}

static void unpack(Arena *arena, MlirStringRef contents) {
  CacheEntry entry = {arena, mlirContextCreateWithThreading(false), .numbers = {.arena = arena}};
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  glueRegisterDialect(registry);
  mlirContextAppendDialectRegistry(entry.context, registry);
  mlirDialectRegistryDestroy(registry);
  mlirContextAttachDiagnosticHandler(entry.context, ignore, NULL, NULL);
  for (unsigned line = 1; line <= ORIGINS; line++)
    PUSH(arena, entry.origins, mlirLocationFileLineColGet(entry.context, stringRef("model.py"), line, 1));
  MlirAttribute interface;
  Objects objects = {0};
  if (!unpackEntry(&entry, contents, &interface, &objects) && objects.count) abort();
  EACH(object, objects) LLVMDisposeMemoryBuffer(*object);
  mlirContextDestroy(entry.context);
}

/// Returns whether the file begins as it did: the fuzzer learns checksums from the comparisons that it sees.
static bool overwriteEntry(Arena *arena, const DiskStore *store, MlirStringRef bytes) {
  glob_t found;
  if (glob(arenaFormat(arena, "%s/*", store->folder), 0, NULL, &found) || found.gl_pathc != 1) abort();
  Digest checksum;
  FILE *file = fopen(found.gl_pathv[0], "rb");
  if (!file || !fread(&checksum, sizeof checksum, 1, file) || !(file = freopen(NULL, "wb", file)) ||
      fwrite(bytes.data, 1, bytes.length, file) != bytes.length || fclose(file))
    abort();
  globfree(&found);
  return bytes.length >= sizeof checksum && memcmp(bytes.data, &checksum, sizeof checksum) == 0;
}

static void tryEntry(Arena *arena, void *data) {
  static const Digest KEY = {{1}};
  MlirStringRef bytes = *(const MlirStringRef *)data, read;
  size_t skipped = bytes.length < sizeof KEY ? 0 : sizeof KEY; // The seeds are whole files.
  MlirStringRef contents = mlirStringRefCreate(bytes.data + skipped, bytes.length - skipped);
  DiskStore store;
  if (findStore(arena, &store) || !store.folder) abort();
  storeWrite(arena, &store, &KEY, contents);
  if (!storeRead(arena, &store, &KEY, &read) || !mlirStringRefEqual(read, contents)) abort();
  unpack(arena, read);
  bool isWhole = overwriteEntry(arena, &store, bytes);
  if (storeRead(arena, &store, &KEY, &read) != isWhole) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  MlirStringRef input = mlirStringRefCreate((const char *)bytes, length);
  if (!withArena(tryEntry, &input)) abort();
  return 0;
}
