#include "pipeline/generate/launch.h"

#include "dialect/glue.h"
#include "dialect/origins.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/schedule/identity.h"

#include <ctype.h>
#include <string.h>

#define KERNEL_PREFIX "fuse.kernel."
/// For debuggers, in which a dot would have to be quoted.
#define READABLE_PREFIX "fuse_kernel_"

/// Keeps a function's name within a profiler's column.
enum { MAX_NAME_LENGTH = 60 };

static bool isForDebugging(const KernelCompiler *compiler) {
  return attributeOf(compiler->pass->module, DEBUG_ATTRIBUTE).ptr;
}

/// A name such as `fuse_kernel_3_add_relu`.
static const char *readableName(Arena *arena, int number, MlirLocation location) {
  OriginSet origins = originSetIn(arena);
  Text name = {.arena = arena};
  originSetAdd(&origins, location);
  textFormat(&name, READABLE_PREFIX "%d", number);
  EACH(member, origins.members) {
    FuseOrigin origin = originRead(arena, *member);
    if (*origin.name) textFormat(&name, "_%s", origin.name);
    else if (origin.frameCount) textFormat(&name, "_line%d", origin.frames[0].line);
  }
  char *text = arenaFormat(arena, "%.*s", MAX_NAME_LENGTH, textString(&name));
  for (char *at = text; *at; at++)
    if (!isascii(*at) || !isalnum(*at)) *at = '_';
  return text;
}

void addKernelPhase(KernelCompiler *compiler, KernelCode *code, Builder *body, MlirOperation module,
                    PhaseSizes sizes) {
  int number = compiler->functionCount++;
  const char *name = isForDebugging(compiler) ? readableName(body->arena, number, compiler->origin)
                                              : arenaFormat(body->arena, KERNEL_PREFIX "%d", number);
  body->origin = compiler->origin;
  defineFunction(body, module, name);
  Fields fields =
      FIELDS({"function", mlirFlatSymbolRefAttrGet(body->context, stringRef(name))},
             {"tasks", writeSize(body->context, sizes.tasks)}, {"work", writeSize(body->context, sizes.work)},
             {"scratch", writeSize(body->context, sizes.scratchBytes)},
             {"slices", sizes.slices > 1 ? integerAttribute(body, sizes.slices) : (MlirAttribute){0}});
  PUSH(body->arena, code->phases, dictionaryAttribute(body, fields));
}

AttributeList describeChecks(const Builder *b, OpList assertions) {
  AttributeList checks = {0};
  EACH(assertion, assertions) {
    Fields fields = FIELDS({"code", integerAttribute(b, assertCode(*assertion))},
                           {"message", attributeOf(*assertion, "msg")},
                           {"origin", mlirLocationGetAttribute(locationOf(*assertion))});
    PUSH(b->arena, checks, dictionaryAttribute(b, fields));
  }
  return checks;
}

static void buildLaunch(Arena *arena, MlirOperation kernel, const KernelCode *code) {
  Builder b = builderBefore(arena, kernel);
  ValueList operands = operandsOf(arena, kernel);
  EACH(type, code->temporaries)
    PUSH(arena, operands, buildValue(&b, "fuse.alloc", writeType(b.context, type), (Values){0}));
  EACH(symbol, code->sizes.symbols)
    PUSH(arena, operands,
         buildValue(&b, "fuse.size", glueSizeTypeGet(writeSize(b.context, *symbol)), (Values){0}));
  AttributeList checks = describeChecks(&b, assertionsOf(arena, kernel));
  EACH(check, code->addedChecks) PUSH(arena, checks, *check);
  Fields fields = FIELDS(
      {"phases", arrayAttribute(&b, code->phases)},
      {"checks", checks.count ? arrayAttribute(&b, checks) : (MlirAttribute){0}},
      {INPUTS_ATTRIBUTE, integerAttribute(&b, segmentSize(kernel, 0))},
      {REACHES_ATTRIBUTE, code->reaches.count ? arrayAttribute(&b, code->reaches) : (MlirAttribute){0}},
      {"reference", attributeOf(kernel, "reference")}, {ONCE_ATTRIBUTE, attributeOf(kernel, ONCE_ATTRIBUTE)},
      {"boundary", attributeOf(kernel, "boundary")});
  buildOp(&b, "fuse.launch", (OpParts){.operands = ALL(operands), .attributes = fields});
}

static bool launchKernel(KernelCompiler *compiler, MlirOperation kernel, CompileKernel compile,
                         OpList *replaced) {
  Arena *arena = compiler->pass->arena;
  compiler->origin = locationOf(kernel);
  // Code has one set of source lines, so it can then be shared only between equal origins.
  void **slot =
      slotForKernel(&compiler->compiled, kernel, isForDebugging(compiler) ? compiler->origin.ptr : NULL);
  if (!*slot || ((const KernelCode *)*slot)->addedChecks.count) {
    *slot = NEW(arena, KernelCode, 1);
    if (!compile(compiler, kernel, *slot)) return false;
  }
  const KernelCode *code = *slot;
  if (code->reference) {
    setAttribute(kernel, "reference",
                 mlirStringAttrGet(mlirOperationGetContext(kernel), stringRef(code->reference)));
  } else {
    buildLaunch(arena, kernel, code);
    PUSH(arena, *replaced, kernel);
  }
  return true;
}

bool launchKernels(Pass *pass, bool references, CompileKernel compile) {
  Arena *arena = pass->arena;
  KernelCompiler compiler = {
      .pass = pass, .externals = externalsOf(arena, pass->module), .compiled = internerIn(arena)};
  if (!readMachine(arena, pass->module, &compiler.machine)) return false;
  const char *prefix = isForDebugging(&compiler) ? READABLE_PREFIX : KERNEL_PREFIX;
  EACH_OP(op, blockOf(pass->module, 0)) {
    const char *name = stringOf(attributeOf(op, "sym_name"));
    compiler.functionCount += name && strncmp(name, prefix, strlen(prefix)) == 0;
  }
  OpList functions = compiledFunctions(arena, pass->module), replaced = {0};
  EACH(function, functions) {
    if (!checkOnBuffers(arena, *function)) return false;
    Analysis a = analysisOf(poolFor(arena, *function), *function);
    compiler.analysis = &a;
    OpList steps = stepsOf(arena, *function);
    EACH(op, steps) {
      bool isChosen = opIs(*op, "fuse.kernel") && (attributeOf(*op, "reference").ptr != NULL) == references;
      if (isChosen && !launchKernel(&compiler, *op, compile, &replaced)) return false;
    }
    compiler.analysis = NULL;
  }
  EACH(kernel, replaced) mlirOperationDestroy(*kernel);
  return true;
}
