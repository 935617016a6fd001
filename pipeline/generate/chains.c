// fuse-chain-kernels: links each launch to the one that alone reads its result, where both go through that
// buffer in order. The runtime then runs them in pieces that stay in cache, as jit/runtime/chain.c describes.
#include "pipeline/linalg/buffers.h"
#include "pipeline/linalg/function.h"
#include "pipeline/machine/machine.h"
#include "pipeline/passes.h"

#include <math.h>

/// The most of a chain's work that is done twice where two threads' shares meet.
static const double MOST_REPEATED = 0.06;

typedef struct {
  MlirOperation op;
  int step; ///< Among the launches of its block.
  ChainLink link;
  double bytes; ///< Of the result that it passes on.
} Member;
typedef LIST(Member) Members;

typedef struct {
  ExprPool *pool;
  const Machine *machine;
} Chainer;

static int inputCount(MlirOperation launch) { return (int)integerOf(attributeOf(launch, INPUTS_ATTRIBUTE)); }

static bool findReach(Arena *arena, MlirOperation launch, int operand, Reach *reach) {
  MlirAttribute reaches = attributeOf(launch, REACHES_ATTRIBUTE);
  if (attributeOf(launch, "checks").ptr || attributeOf(launch, ONCE_ATTRIBUTE).ptr ||
      operandCount(launch) > MAX_LINK_OPERANDS)
    return false;
  for (int i = 0; i < elementCount(reaches); i++) {
    *reach = *(const Reach *)wordsOf(arena, elementAt(reaches, i));
    if (reach->operand == operand && reach->isWritten == (operand >= inputCount(launch))) return true;
  }
  return false;
}

static bool overwrites(MlirOperation launch, Members members) {
  for (int i = inputCount(launch); i < operandCount(launch); i++)
    EACH(member, members)
      for (int j = 0; j < operandCount(member->op); j++)
        if (operandAt(launch, i).ptr == operandAt(member->op, j).ptr) return true;
  return false;
}

/// The one use of a launch's only result by another op, or null.
static MlirOpOperand onlyReader(const Chainer *c, MlirOperation launch) {
  int written = inputCount(launch), uses = 0;
  MlirOpOperand reader = {0};
  if (written >= operandCount(launch) || !opIs(definerOf(operandAt(launch, written)), "fuse.alloc"))
    return reader;
  for (int i = written + 1; i < operandCount(launch); i++)
    if (!valueType(c->pool, typeOf(operandAt(launch, i))).value) return reader;
  for (MlirOpOperand use = mlirValueGetFirstUse(operandAt(launch, written)); use.ptr;
       use = mlirOpOperandGetNextUse(use), uses++)
    if (mlirOpOperandGetOwner(use).ptr != launch.ptr) reader = use;
  return uses == 2 ? reader : (MlirOpOperand){0};
}

/// The members run at the place of the last, so nothing up to there may change what they read.
static bool extend(const Chainer *c, Members *members) {
  Arena *arena = c->pool->arena;
  Member *last = &members->items[members->count - 1], next = {.op = last->op, .step = last->step};
  MlirOpOperand use = onlyReader(c, last->op);
  if (!use.ptr || !findReach(arena, last->op, inputCount(last->op), &last->link.write)) return false;
  do {
    next.op = mlirOperationGetNextInBlock(next.op);
    if (opIs(next.op, "fuse.alloc") || opIs(next.op, "fuse.size") || opIs(next.op, "fuse.literal")) continue;
    if (!opIs(next.op, "fuse.launch") || overwrites(next.op, *members)) return false;
    next.step++;
  } while (next.op.ptr != mlirOpOperandGetOwner(use).ptr);
  if (!findReach(arena, next.op, (int)mlirOpOperandGetOperandNumber(use), &next.link.read)) return false;
  ValueType type = valueType(c->pool, typeOf(mlirOpOperandGetValue(use)));
  last->bytes = exprEstimate(byteSpan(c->pool, &type));
  PUSH(arena, *members, next);
  return true;
}

static double phaseSize(const Chainer *c, const Member *member, const char *name) {
  return fmax(exprEstimate(readSize(c->pool, fieldOf(elementAt(attributeOf(member->op, "phases"), 0), name))),
              1);
}

static double perTask(const Reach *reach) {
  return (double)reach->advance / (double)reach->period / (double)reach->bandTasks;
}

/// The bytes that neighbouring bands both reach.
static double overlapOf(const Reach *reach) {
  return fmax((double)(reach->high - reach->low) - perTask(reach) * (double)reach->bandTasks, 0);
}

typedef struct {
  double unit;                    ///< Tasks of the last member, which cover a band of each of the others.
  double taskBytes, overlapBytes; ///< In all windows: for each such task, and however many there are.
  double repeated;                ///< The share of the work that a cut between threads repeats.
} Needs;

static Needs needsOf(const Chainer *c, const Member *first, const Member *last) {
  double band = (double)last->link.read.bandTasks, tasks = 1, extra = 0, work = phaseSize(c, last, "work");
  Needs needs = {.unit = band};
  for (const Member *member = last - 1; member >= first; member--) {
    const Reach *read = &member[1].link.read, *write = &member->link.write;
    double overlap = overlapOf(read) + overlapOf(write), own = phaseSize(c, member, "work");
    needs.taskBytes += tasks * perTask(read);
    needs.overlapBytes += overlap;
    tasks *= perTask(read) / perTask(write);
    extra = (extra * perTask(read) + overlap) / perTask(write);
    needs.unit = fmax(needs.unit, ceil((double)write->bandTasks / tasks / band - 1e-6) * band);
    needs.repeated += own * extra / phaseSize(c, member, "tasks");
    work += own;
  }
  needs.repeated /= work;
  return needs;
}

static void linkMembers(const Chainer *c, Member *first, Member *last, Needs needs) {
  double room = (double)c->machine->caches.l2Bytes - needs.overlapBytes;
  last->link.write = first->link.read = (Reach){0};
  last->link.unit = (int64_t)needs.unit;
  last->link.piece = last->link.unit * (int64_t)fmax(round(room / (needs.taskBytes * needs.unit)), 1);
  for (Member *member = first; member <= last; member++) {
    member->link.previous = member > first ? member->step - member[-1].step : 0;
    member->link.next = member < last ? member[1].step - member->step : 0;
    setAttribute(member->op, LINK_ATTRIBUTE,
                 mlirDenseI64ArrayGet(mlirOperationGetContext(member->op), LINK_WORDS,
                                      (const int64_t *)&member->link));
  }
}

/// Cuts the run at its smallest buffers, until each part fits in cache and repeats little.
static void divide(const Chainer *c, Member *first, Member *last) {
  if (first == last) return;
  Member *smallest = first;
  double largest = 0;
  for (Member *member = first; member < last; member++) {
    if (member->bytes < smallest->bytes) smallest = member;
    largest = fmax(largest, member->bytes);
  }
  Needs needs = needsOf(c, first, last);
  double bytes = needs.taskBytes * needs.unit + needs.overlapBytes;
  bool isCrowded = 2 * bytes > (double)c->machine->caches.l2Bytes && 2 * smallest->bytes <= largest;
  bool slidesCheaply =
      needs.overlapBytes <= fmax(needs.taskBytes * needs.unit, (double)c->machine->caches.l2Bytes * 0.75);
  if (!isCrowded && slidesCheaply && needs.repeated <= MOST_REPEATED && last - first < MAX_LINKS) {
    linkMembers(c, first, last, needs);
    return;
  }
  divide(c, first, smallest);
  divide(c, smallest + 1, last);
}

static void chainBlock(const Chainer *c, MlirBlock block) {
  int step = 0, end = 0; // Chains do not interleave.
  EACH_OP(op, block) {
    for (int i = 0; i < regionCount(op); i++) chainBlock(c, blockOf(op, i));
    if (!opIs(op, "fuse.launch")) continue;
    Members members = {0};
    PUSH(c->pool->arena, members, (Member){.op = op, .step = step});
    while (step >= end && extend(c, &members)) {
    }
    if (members.count > 1) end = members.items[members.count - 1].step + 1;
    divide(c, members.items, members.items + members.count - 1);
    setAttribute(op, REACHES_ATTRIBUTE, (MlirAttribute){0});
    step++;
  }
}

static bool run(Pass *pass) {
  Machine machine;
  if (!readMachine(pass->arena, pass->module, &machine)) return false;
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (attributeOf(*function, REQUIREMENTS_ATTRIBUTE).ptr && !attributeOf(*function, ARENA_ATTRIBUTE).ptr)
      chainBlock(&(Chainer){poolFor(pass->arena, *function), &machine}, blockOf(*function, 0));
  return true;
}

const PassInfo CHAIN_PASS = {.name = "fuse-chain-kernels",
                             .summary =
                                 "Link the launches that can run together, in pieces that stay in cache",
                             .run = run};
