// fuse-functionalize: turns the views and writes of a sorted graph into values.
//
// A write gives its root a new version, made by undoing each view between them, and a view is taken again of
// the version that is current where it is read. A branch or a loop passes on the roots that it writes. The
// only writes that remain come last, and store the final versions of whole inputs.
#include "dialect/marks.h"
#include "pipeline/functionalize/inverse.h"
#include "pipeline/graph/aliases.h"
#include "pipeline/legalize/legalize.h"
#include "pipeline/passes.h"

/// A copy of a view that holds for one version of its root, in one block.
typedef struct {
  MlirValue version, value;
  MlirBlock block;
} Taken;

typedef struct {
  Arena *arena;
  ExprPool *pool;
  Aliases aliases;
  Table versions; ///< From a root that has been written to its current value.
  Table taken;    ///< From a view to its Taken.
  Table writers;  ///< From a root to the last node that wrote it.
  OpList replaced;
  ValueList chain;
} Rewriter;

static MlirValue versionOf(const Rewriter *r, MlirValue root) {
  const void *version = tableGet(&r->versions, root.ptr);
  return version ? (MlirValue){version} : root;
}

static void noteTaken(Rewriter *r, MlirOperation view, MlirOperation copy, MlirValue version) {
  for (int i = 0; i < resultCount(view); i++)
    tableSet(&r->taken, resultAt(view, i).ptr,
             COPY(r->arena, (&(Taken){version, resultAt(copy, i), mlirOperationGetBlock(copy)}), 1));
}

/// What `value` holds just before `user`. Each block takes its own views, so that they can fuse with their
/// users.
static MlirValue currentValue(Rewriter *r, MlirValue value, MlirOperation user) {
  MlirValue root = rootOf(&r->aliases, value), version = versionOf(r, root), current = version;
  MlirBlock block = mlirOperationGetBlock(user);
  r->chain.count = 0;
  for (; value.ptr != root.ptr; value = operandAt(definerOf(value), 0)) {
    const Taken *taken = tableGet(&r->taken, value.ptr);
    if (taken && taken->version.ptr == version.ptr && taken->block.ptr == block.ptr) {
      current = taken->value;
      break;
    }
    if (isView(definerOf(value))) PUSH(r->arena, r->chain, value);
  }
  for (int i = r->chain.count - 1; i >= 0; i--) {
    MlirOperation view = definerOf(r->chain.items[i]), copy = mlirOperationClone(view);
    mlirOperationSetOperand(copy, 0, current);
    mlirBlockInsertOwnedOperationBefore(block, user, copy);
    noteTaken(r, view, copy, version);
    current = resultAt(copy, (int)mlirOpResultGetResultNumber(r->chain.items[i]));
  }
  return current;
}

static bool isInput(MlirValue value) { return !definerOf(value).ptr && opIs(scopeOf(value), "fuse.graph"); }

static bool rewriteWrite(Rewriter *r, MlirOperation write) {
  NodeMaker maker = {builderBefore(r->arena, write), r->pool, write};
  MlirValue target = operandAt(write, 0), root = rootOf(&r->aliases, target);
  MlirValue value = currentValue(r, operandAt(write, 1), write);
  // No version may be a view of an input, which the writes at the end can change.
  value = makeConverted(&maker, value, typeOf(target), isInput(rootOf(&r->aliases, value)));
  for (; value.ptr && target.ptr != root.ptr; target = operandAt(definerOf(target), 0)) {
    MlirOperation view = definerOf(target);
    if (!isView(view)) continue;
    MlirLocation outer = enterOrigin(&maker.b, locationOf(view));
    value = makeUpdated(&maker, target, currentValue(r, operandAt(view, 0), write), value);
    maker.b.origin = outer;
  }
  tableSet(&r->versions, root.ptr, value.ptr);
  tableSet(&r->writers, root.ptr, write.ptr);
  PUSH(r->arena, r->replaced, write);
  return value.ptr;
}

static ValueList outerWrites(Rewriter *r, MlirOperation op) {
  Effects effects = effectsOf(&r->aliases, op);
  Table seen = {.arena = r->arena};
  ValueList roots = {0};
  EACH(root, effects.writes) {
    if (tableGet(&seen, root->ptr) || isWithin(scopeOf(*root), op)) continue;
    tableSet(&seen, root->ptr, root->ptr);
    PUSH(r->arena, roots, *root);
  }
  return roots;
}

static ValueList withVersions(Rewriter *r, MlirOperation op, ValueList roots) {
  ValueList operands = operandsOf(r->arena, op);
  EACH(root, roots) PUSH(r->arena, operands, versionOf(r, *root));
  return operands;
}

/// Gives a branch or a loop a result for each of `roots`. Its old results stay in use, as older versions.
static void addResults(Rewriter *r, MlirOperation op, ValueList operands, ValueList roots) {
  Builder b = builderBefore(r->arena, op);
  ValueList old = resultsOf(r->arena, op);
  EACH(root, roots) PUSH(r->arena, old, *root);
  TypeList types = typesOf(r->arena, old);
  MlirBlock blocks[] = {blockOf(op, 0), blockOf(op, 1)};
  for (int i = 0; i < LENGTH(blocks); i++) mlirBlockDetach(blocks[i]);
  MlirOperation wider =
      buildOp(&b, opName(op), (OpParts){ALL(operands), ALL(types), {0}, {LENGTH(blocks), blocks}});
  inheritMarks(wider, op);
  for (int i = 0; i < old.count; i++) tableSet(&r->versions, old.items[i].ptr, resultAt(wider, i).ptr);
  PUSH(r->arena, r->replaced, op);
}

static bool rewriteBlock(Rewriter *r, MlirBlock block);

static bool rewriteControlFlow(Rewriter *r, MlirOperation op) {
  bool isLoop = opIs(op, "fuse.while");
  ValueList roots = outerWrites(r, op), before = withVersions(r, op, roots);
  for (int region = 0; region < 2; region++) {
    MlirBlock block = blockOf(op, region);
    MlirOperation yield = mlirBlockGetTerminator(block);
    int first = argumentCount(block);
    for (int i = 0; i < roots.count; i++) {
      MlirValue root = roots.items[i];
      tableSet(&r->versions, root.ptr,
               isLoop ? mlirBlockAddArgument(block, typeOf(root), locationOf(op)).ptr
                      : before.items[operandCount(op) + i].ptr);
    }
    if (!rewriteBlock(r, block)) return false;
    bool isTest = isLoop && region == 0;
    for (int i = 0; isTest && i < roots.count; i++)
      if (versionOf(r, roots.items[i]).ptr != argumentAt(block, first + i).ptr)
        return errorAt(r->arena, locationOf(op), "fuse.while: its test may write only tensors of its own");
    ValueList yielded = withVersions(r, yield, isTest ? (ValueList){0} : roots);
    mlirOperationSetOperands(yield, yielded.count, yielded.items);
  }
  if (roots.count) addResults(r, op, isLoop ? before : operandsOf(r->arena, op), roots);
  return true;
}

static bool rewriteBlock(Rewriter *r, MlirBlock block) {
  EACH_OP(op, block) {
    if (opIs(op, "fuse.write")) {
      if (!rewriteWrite(r, op)) return false;
    } else if (isView(op)) {
      // It stays as the recipe for later copies, and serves as the first one if its operand is current.
      MlirValue root = rootOf(&r->aliases, resultAt(op, 0));
      if (currentValue(r, operandAt(op, 0), op).ptr == operandAt(op, 0).ptr)
        noteTaken(r, op, op, versionOf(r, root));
      else PUSH(r->arena, r->replaced, op);
    } else {
      for (int i = 0; i < operandCount(op); i++)
        mlirOperationSetOperand(op, i, currentValue(r, operandAt(op, i), op));
      if (regionCount(op) && !rewriteControlFlow(r, op)) return false;
    }
  }
  return true;
}

static void addWriteBacks(Rewriter *r, MlirOperation graph) {
  ValueList inputs = argumentsOf(r->arena, blockOf(graph, 0));
  EACH(input, inputs) {
    MlirOperation writer = {tableGet(&r->writers, input->ptr)};
    if (!writer.ptr) continue;
    Builder b = builderBefore(r->arena, terminatorOf(graph, 0));
    b.origin = locationOf(writer);
    buildValue(&b, "fuse.write", typeOf(*input), VALUES(*input, versionOf(r, *input)));
  }
}

/// What groups there were stays known to fusion.
static bool dissolveGroups(Arena *arena, MlirOperation graph) {
  OpList ops = opsWithin(arena, graph);
  Builder b = builderBefore(arena, graph);
  int64_t number = 0;
  EACH(op, ops) {
    if (attributeOf(*op, UNSUPPORTED_ATTRIBUTE).ptr)
      setAttribute(*op, GROUP_ATTRIBUTE, integerAttribute(&b, number++));
    if (!opIs(*op, "fuse.group")) continue;
    OpList members = opsWithin(arena, *op);
    EACH(member, members) setAttribute(*member, GROUP_ATTRIBUTE, integerAttribute(&b, number));
    number++;
  }
  for (int i = ops.count - 1; i > 0; i--)
    if (opIs(ops.items[i], "fuse.group") && !unwrapNodes(arena, ops.items[i])) return false;
  return true;
}

static bool functionalize(Arena *arena, MlirOperation graph) {
  if (!checkSorted(arena, graph) || !dissolveGroups(arena, graph)) return false;
  Table empty = {.arena = arena};
  Rewriter r = {arena, exprPoolCreate(arena), aliasesOf(arena, graph), empty, empty, empty, {0}, {0}};
  if (!rewriteBlock(&r, blockOf(graph, 0))) return false;
  addWriteBacks(&r, graph);
  for (int i = r.replaced.count - 1; i >= 0; i--) mlirOperationDestroy(r.replaced.items[i]);
  return true;
}

static bool run(Pass *pass) {
  EACH_OP(op, blockOf(pass->module, 0))
    if (opIs(op, "fuse.graph") && !functionalize(pass->arena, op)) return false;
  return true;
}

const PassInfo FUNCTIONALIZE_PASS = {
    .name = "fuse-functionalize", .summary = "Turn views and writes into values", .run = run};
