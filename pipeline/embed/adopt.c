// Moves functions and globals into the host's module, under names that clash with nothing there.
#include "jit/runtime/abi.h"
#include "pipeline/embed/embed.h"
#include "pipeline/linalg/function.h"
#include "pipeline/machine/target.h"
#include "pipeline/passes.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

typedef struct {
  Host *host;
  Builder b;
  const char *prefix;
  Target target;
  MlirAttribute features;
  Table own, helpers; ///< From a name to its op.
  Table renamed;
} Adopter;

static MlirAttribute internalLinkage(const Builder *b) {
  return mlirLLVMLinkageAttrGet(b->context, MlirLLVMLinkageInternal);
}

static void append(Host *host, MlirOperation op) {
  if (mlirOperationGetBlock(op).ptr) mlirOperationRemoveFromParent(op);
  mlirSymbolTableInsert(host->symbols, op);
}

void adoptFunctionAs(Host *host, MlirOperation function, const char *name) {
  Builder b = builderAtEnd(host->arena, blockOf(host->module, 0), locationOf(function));
  setAttribute(function, "sym_name", stringAttribute(&b, name));
  setAttribute(function, "sym_visibility", stringAttribute(&b, "private"));
  setAttribute(function, "llvm.linkage", internalLinkage(&b));
  // In a loop of the host's, what it has on the stack would pile up.
  setAttribute(function, "no_inline", mlirUnitAttrGet(b.context));
  append(host, function);
}

static bool startsWith(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

#define NAMES(theirs, ours) {theirs, #ours},

/// Upstream's passes may later declare a function of the C library in another form. To LLVM, a name that
/// starts with \1 is that of the same symbol.
static const char *externalName(const Adopter *z, const char *name) {
  static const char *const STAND_INS[][2] = {RUNTIME_STAND_INS(NAMES)};
  for (int i = 0; i < LENGTH(STAND_INS); i++)
    if (strcmp(name, STAND_INS[i][0]) == 0) return STAND_INS[i][1];
  bool isOurs = startsWith(name, "llvm.") || startsWith(name, "fuseRuntime");
  return isOurs ? name : arenaFormat(z->b.arena, "\1%s", name);
}

static void adoptUsed(Adopter *z, MlirOperation user);

static void move(Adopter *z, MlirOperation op, MlirAttribute name) {
  if (mlirSymbolTableLookup(z->host->symbols, mlirStringAttrGetValue(name)).ptr) return;
  setAttribute(op, "sym_name", name);
  if (opIs(op, "func.func")) adoptFunctionAs(z->host, op, stringOf(name));
  else append(z->host, op);
  adoptUsed(z, op);
}

static MlirAttribute nameForDefinition(Adopter *z, MlirOperation op, const char *name) {
  MlirAttribute value = attributeOf(op, "value");
  MlirOperation same = {value.ptr ? tableGet(&z->host->literals, value.ptr) : NULL};
  if (same.ptr && attributeOf(same, "global_type").ptr == attributeOf(op, "global_type").ptr)
    return attributeOf(same, "sym_name");
  if (value.ptr) tableSet(&z->host->literals, value.ptr, op.ptr);
  setAttribute(op, "linkage", internalLinkage(&z->b));
  setAttribute(op, "comdat", (MlirAttribute){0});
  setAttribute(op, "sym_visibility", stringAttribute(&z->b, "private"));
  if (opIs(op, "llvm.func")) {
    setAttribute(op, "target_cpu", stringAttribute(&z->b, baseCpu(&z->target)));
    setAttribute(op, "tune_cpu", stringAttribute(&z->b, z->target.cpu));
    setAttribute(op, "target_features", z->features);
  }
  name += startsWith(name, "fuse.") ? strlen("fuse.") : 0;
  return stringAttribute(&z->b, arenaFormat(z->b.arena, "%s.%s", z->prefix, name));
}

static MlirAttribute adoptSymbol(Adopter *z, MlirAttribute name) {
  if (!z->host->hasRuntime && strcmp(stringOf(name), RUNTIME_FAIL) == 0)
    name = stringAttribute(&z->b, "fuse.fail_alone");
  MlirAttribute final = {tableGet(&z->renamed, name.ptr)};
  if (final.ptr) return final;
  MlirOperation own = {tableGet(&z->own, name.ptr)},
                op = own.ptr ? own : (MlirOperation){tableGet(&z->helpers, name.ptr)};
  final = !own.ptr ? name
          : opIs(own, "llvm.func") && !blockOf(own, 0).ptr
              ? stringAttribute(&z->b, externalName(z, stringOf(name)))
              : nameForDefinition(z, own, stringOf(name));
  tableSet(&z->renamed, name.ptr, final.ptr);
  if (op.ptr) move(z, op, final);
  return final;
}

static void adoptUsed(Adopter *z, MlirOperation user) {
  OpList ops = opsWithin(z->b.arena, user);
  EACH(op, ops) {
    const char *field = opIs(*op, "llvm.mlir.addressof") ? "global_name" : "callee";
    MlirAttribute symbol = attributeOf(*op, field);
    if (!symbol.ptr) continue;
    MlirAttribute name =
        adoptSymbol(z, mlirStringAttrGet(z->b.context, mlirFlatSymbolRefAttrGetValue(symbol)));
    setAttribute(*op, field, mlirFlatSymbolRefAttrGet(z->b.context, mlirStringAttrGetValue(name)));
  }
}

static Table symbolsOf(Arena *arena, MlirOperation module) {
  Table symbols = {.arena = arena};
  EACH_OP(op, blockOf(module, 0)) tableSet(&symbols, attributeOf(op, "sym_name").ptr, op.ptr);
  return symbols;
}

static MlirAttribute featuresAttribute(const Builder *b, const char *features) {
  Text text = {.arena = b->arena};
  for (const char *at = features; *at; at += *at == ',') {
    int length = (int)strcspn(at, ",");
    textFormat(&text, "%s\"%.*s\"", at == features ? "" : ",", length, at);
    at += length;
  }
  return parseAttribute(b, arenaFormat(b->arena, "#llvm.target_features<[%s]>", textString(&text)));
}

bool adoptKernels(Host *host, MlirOperation module, MlirOperation entry, const char *prefix) {
  Arena *arena = host->arena;
  Adopter z = {host, builderAtEnd(arena, blockOf(module, 0), locationOf(entry)), prefix,
               .renamed = {.arena = arena}};
  mlirOperationDestroy(compiledFunctions(arena, module).items[0]);
  if (!readTarget(arena, module, &z.target) || !runPipeline(arena, module, KERNELS_TO_LLVM)) return false;
  z.features = featuresAttribute(&z.b, z.target.features);
  z.own = symbolsOf(arena, module);
  z.helpers = symbolsOf(arena, host->helpers);
  adoptUsed(&z, entry);
  return true;
}
