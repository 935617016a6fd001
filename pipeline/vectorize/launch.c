#include "pipeline/vectorize/launch.h"

#include "dialect/glue.h"
#include "dialect/origins.h"
#include "pipeline/bufferize/buffers.h"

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
                    Expr tasks, Expr work, Expr scratchBytes) {
  int number = compiler->functionCount++;
  const char *name = isForDebugging(compiler) ? readableName(body->arena, number, compiler->origin)
                                              : arenaFormat(body->arena, KERNEL_PREFIX "%d", number);
  body->origin = compiler->origin;
  defineFunction(body, module, name);
  Fields fields = FIELDS({"function", mlirFlatSymbolRefAttrGet(body->context, stringRef(name))},
                         {"tasks", writeSize(body->context, tasks)}, {"work", writeSize(body->context, work)},
                         {"scratch", writeSize(body->context, scratchBytes)});
  PUSH(body->arena, code->phases, dictionaryAttribute(body, fields));
}

typedef struct {
  Arena *arena;
  LIST(const void *) words;
  Table numbers;
} Structure;

static void addValue(Structure *s, MlirValue value) {
  tableSet(&s->numbers, value.ptr, (const void *)(uintptr_t)s->words.count);
  PUSH(s->arena, s->words, typeOf(value).ptr);
}

/// All that the code depends on, and nothing of origins. Attributes and types are unique in their context.
static void describeOp(Structure *s, MlirOperation op, bool isKernel) {
  PUSH(s->arena, s->words, opName(op));
  for (int i = 0; i < operandCount(op); i++)
    PUSH(s->arena, s->words,
         isKernel ? typeOf(operandAt(op, i)).ptr : tableGet(&s->numbers, operandAt(op, i).ptr));
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    MlirStringRef name = mlirIdentifierStr(attribute.name);
    if (refIs(name, "boundary") || refIs(name, CONSUMER_ATTRIBUTE)) continue;
    PUSH(s->arena, s->words, attribute.name.ptr);
    PUSH(s->arena, s->words, attribute.attribute.ptr);
  }
  for (intptr_t i = 0; i < mlirOperationGetNumSuccessors(op); i++)
    PUSH(s->arena, s->words, mlirOperationGetSuccessor(op, i).ptr);
  for (int region = 0; region < regionCount(op); region++) {
    for (MlirBlock block = blockOf(op, region); block.ptr; block = mlirBlockGetNextInRegion(block)) {
      for (int i = 0; i < argumentCount(block); i++) addValue(s, argumentAt(block, i));
      EACH_OP(inner, block) describeOp(s, inner, false);
    }
    PUSH(s->arena, s->words, NULL);
  }
  for (int i = 0; i < resultCount(op); i++) addValue(s, resultAt(op, i));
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
  Fields fields = FIELDS({"phases", arrayAttribute(&b, code->phases)},
                         {"checks", checks.count ? arrayAttribute(&b, checks) : (MlirAttribute){0}},
                         {"reference", attributeOf(kernel, "reference")},
                         {ONCE_ATTRIBUTE, attributeOf(kernel, ONCE_ATTRIBUTE)},
                         {"boundary", attributeOf(kernel, "boundary")});
  buildOp(&b, "fuse.launch", (OpParts){.operands = ALL(operands), .attributes = fields});
}

static bool launchKernel(KernelCompiler *compiler, MlirOperation kernel, CompileKernel compile,
                         OpList *replaced) {
  Arena *arena = compiler->pass->arena;
  Structure structure = {.arena = arena, .numbers = {.arena = arena}};
  describeOp(&structure, kernel, true);
  compiler->origin = locationOf(kernel);
  // Code has one set of source lines, so it can then be shared only between equal origins.
  if (isForDebugging(compiler)) PUSH(arena, structure.words, compiler->origin.ptr);
  void **slot = internerSlot(&compiler->compiled, structure.words.items,
                             (size_t)structure.words.count * sizeof(void *));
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
  if (!readTarget(arena, pass->module, &compiler.target)) return false;
  const char *prefix = isForDebugging(&compiler) ? READABLE_PREFIX : KERNEL_PREFIX;
  EACH_OP(op, blockOf(pass->module, 0)) {
    const char *name = stringOf(attributeOf(op, "sym_name"));
    compiler.functionCount += name && strncmp(name, prefix, strlen(prefix)) == 0;
  }
  OpList functions = compiledFunctions(arena, pass->module), replaced = {0};
  EACH(function, functions) {
    if (!attributeOf(*function, REQUIREMENTS_ATTRIBUTE).ptr)
      return errorAt(arena, locationOf(*function), "the function is on tensors; run fuse-bufferize first");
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
