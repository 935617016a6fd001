#include "jit/cache.h"

#include "dialect/builder.h"
#include "dialect/origins.h"

#include <link.h>
#include <llvm-c/Core.h>
#include <llvm-c/blake3.h>
#include <string.h>

// The key.

static void hashPiece(MlirStringRef piece, void *hasher) {
  llvm_blake3_hasher_update(hasher, piece.data, piece.length);
}

/// Hashes the notes of the library that holds this function. One is the linker's hash of all of its code.
static int hashBuild(struct dl_phdr_info *library, size_t size, void *hasher) {
  (void)size;
  const ElfW(Phdr) *first = library->dlpi_phdr, *end = first + library->dlpi_phnum;
  bool isOurs = false;
  for (const ElfW(Phdr) *part = first; part < end; part++)
    isOurs |=
        part->p_type == PT_LOAD && (uintptr_t)hashBuild - library->dlpi_addr - part->p_vaddr < part->p_memsz;
  for (const ElfW(Phdr) *part = first; isOurs && part < end; part++)
    if (part->p_type == PT_NOTE)
      llvm_blake3_hasher_update(hasher, (const void *)(library->dlpi_addr + part->p_vaddr), part->p_memsz);
  return isOurs;
}

static MlirLocation numbered(MlirContext context, uintptr_t number) {
  return mlirLocationFileLineColGet(context, stringRef(""), (unsigned)number, 0);
}

/// An origin's target stays, since passes may treat some targets specially.
static MlirLocation anonymous(CacheEntry *entry, MlirLocation location, Table *known) {
  if (tableGet(known, location.ptr)) return (MlirLocation){tableGet(known, location.ptr)};
  OriginSet set = originSetIn(entry->arena);
  originSetAdd(&set, location);
  EACH(member, set.members) {
    if (!tableGet(&entry->numbers, member->ptr)) {
      PUSH(entry->arena, entry->origins, *member);
      tableSet(&entry->numbers, member->ptr, (const void *)(uintptr_t)entry->origins.count);
    }
    MlirLocation number = numbered(entry->context, (uintptr_t)tableGet(&entry->numbers, member->ptr));
    MlirAttribute target = mlirLocationIsAFused(*member)
                               ? fieldOf(mlirLocationFusedGetMetadata(*member), "target")
                               : (MlirAttribute){0};
    *member = mlirLocationFusedGet(entry->context, 1, &number, target);
  }
  MlirLocation result = originSetLocation(&set, entry->context);
  tableSet(known, location.ptr, result.ptr);
  return result;
}

static void hideOrigins(CacheEntry *entry, MlirOperation module) {
  OpList ops = opsWithin(entry->arena, module);
  Table known = {.arena = entry->arena};
  EACH(op, ops) {
    mlirOperationSetLocation(*op, anonymous(entry, locationOf(*op), &known));
    for (int region = 0; region < regionCount(*op); region++)
      for (MlirBlock block = blockOf(*op, region); block.ptr; block = mlirBlockGetNextInRegion(block))
        for (int i = 0; i < argumentCount(block); i++)
          mlirBlockArgumentSetLocation(argumentAt(block, i),
                                       anonymous(entry, mlirValueGetLocation(argumentAt(block, i)), &known));
  }
}

Digest digestOf(const char *settings, MlirOperation module) {
  Digest digest;
  unsigned llvm[3];
  llvm_blake3_hasher hasher;
  LLVMGetVersion(&llvm[0], &llvm[1], &llvm[2]);
  llvm_blake3_hasher_init(&hasher);
  llvm_blake3_hasher_update(&hasher, FUSE_VERSION, sizeof FUSE_VERSION);
  llvm_blake3_hasher_update(&hasher, llvm, sizeof llvm);
  dl_iterate_phdr(hashBuild, &hasher);
  llvm_blake3_hasher_update(&hasher, settings, strlen(settings) + 1);
  // Bytecode has every bit of each constant, and no option of the printer changes it.
  if (module.ptr) mlirOperationWriteBytecode(module, hashPiece, &hasher);
  llvm_blake3_hasher_finalize(&hasher, digest.bytes, sizeof digest.bytes);
  return digest;
}

CacheEntry entryFor(Arena *arena, MlirOperation module, const char *settings) {
  CacheEntry entry = {
      .arena = arena, .context = mlirOperationGetContext(module), .numbers = {.arena = arena}};
  MlirOperation copy = mlirOperationClone(module);
  hideOrigins(&entry, copy);
  entry.key = digestOf(settings, copy);
  mlirOperationDestroy(copy);
  return entry;
}

// Origins in the interface.

typedef struct {
  CacheEntry *entry;
  bool toNumbers, failed;
} Renaming;

/// Passes make new locations only by uniting origins, or by inlining one at another.
static MlirLocation renameLocation(Renaming *r, MlirLocation location) {
  CacheEntry *entry = r->entry;
  if (r->toNumbers && tableGet(&entry->numbers, location.ptr))
    return numbered(entry->context, (uintptr_t)tableGet(&entry->numbers, location.ptr));
  if (!r->toNumbers && mlirLocationIsAFileLineColRange(location)) {
    int number = mlirLocationFileLineColRangeGetStartLine(location);
    if (number >= 1 && number <= entry->origins.count) return entry->origins.items[number - 1];
  }
  if (mlirLocationIsACallSite(location)) {
    MlirLocation callee = renameLocation(r, mlirLocationCallSiteGetCallee(location));
    return mlirLocationCallSiteGet(callee, renameLocation(r, mlirLocationCallSiteGetCaller(location)));
  }
  if (!mlirLocationIsAFused(location)) {
    r->failed |= hasOrigin(location);
    return location;
  }
  unsigned count = mlirLocationFusedGetNumLocations(location);
  MlirLocation *parts = NEW(entry->arena, MlirLocation, count);
  mlirLocationFusedGetLocations(location, parts);
  for (unsigned i = 0; i < count; i++) parts[i] = renameLocation(r, parts[i]);
  return mlirLocationFusedGet(entry->context, count, parts, mlirLocationFusedGetMetadata(location));
}

static MlirAttribute renameWithin(Renaming *r, MlirAttribute attribute) {
  if (mlirAttributeIsALocation(attribute))
    return mlirLocationGetAttribute(renameLocation(r, mlirLocationFromAttribute(attribute)));
  if (mlirAttributeIsAArray(attribute)) {
    MlirAttribute *items = NEW(r->entry->arena, MlirAttribute, elementCount(attribute));
    for (int i = 0; i < elementCount(attribute); i++) items[i] = renameWithin(r, elementAt(attribute, i));
    return mlirArrayAttrGet(r->entry->context, elementCount(attribute), items);
  }
  if (!mlirAttributeIsADictionary(attribute)) return attribute;
  intptr_t count = mlirDictionaryAttrGetNumElements(attribute);
  MlirNamedAttribute *fields = NEW(r->entry->arena, MlirNamedAttribute, count);
  for (intptr_t i = 0; i < count; i++) {
    fields[i] = mlirDictionaryAttrGetElement(attribute, i);
    fields[i].attribute = renameWithin(r, fields[i].attribute);
  }
  return mlirDictionaryAttrGet(r->entry->context, count, fields);
}

// The contents: parts that each follow their length. The first is the interface as text, with a NUL.

static void addPart(Text *bytes, const char *part, size_t length) {
  textAppend(bytes, (const char *)&length, sizeof length);
  textAppend(bytes, part, length);
}

static bool takePart(MlirStringRef *bytes, MlirStringRef *part) {
  if (bytes->length < sizeof part->length) return false;
  memcpy(&part->length, bytes->data, sizeof part->length);
  size_t left = bytes->length - sizeof part->length;
  if (part->length > left) return false;
  part->data = bytes->data + sizeof part->length;
  *bytes = mlirStringRefCreate(part->data + part->length, left - part->length);
  return true;
}

MlirStringRef packEntry(CacheEntry *entry, MlirAttribute interface, Objects objects) {
  Renaming renaming = {entry, .toNumbers = true};
  Text text = {.arena = entry->arena}, bytes = {.arena = entry->arena};
  mlirAttributePrint(renameWithin(&renaming, interface), textCollect, &text);
  if (renaming.failed) return (MlirStringRef){0};
  addPart(&bytes, textString(&text), text.length + 1);
  EACH(object, objects) addPart(&bytes, LLVMGetBufferStart(*object), LLVMGetBufferSize(*object));
  return mlirStringRefCreate(bytes.bytes, bytes.length);
}

bool unpackEntry(CacheEntry *entry, MlirStringRef bytes, MlirAttribute *interface, Objects *objects) {
  MlirStringRef text, part;
  LIST(MlirStringRef) parts = {0};
  if (!takePart(&bytes, &text) || !text.length || text.data[text.length - 1]) return false;
  text.length--;
  while (takePart(&bytes, &part)) PUSH(entry->arena, parts, part);
  MlirAttribute parsed = bytes.length ? (MlirAttribute){0} : mlirAttributeParseGet(entry->context, text);
  if (!parsed.ptr) return false;
  Renaming renaming = {entry, .toNumbers = false};
  *interface = renameWithin(&renaming, parsed);
  if (renaming.failed) return false;
  EACH(object, parts)
    PUSH(entry->arena, *objects,
         LLVMCreateMemoryBufferWithMemoryRangeCopy(object->data, object->length, "cached"));
  return true;
}
