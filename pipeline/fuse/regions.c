#include "pipeline/fuse/regions.h"

#include "dialect/glue.h"
#include "dialect/marks.h"
#include "dialect/origins.h"

/// What a region has become.
typedef struct {
  MlirAttribute tag;
  Region *outermost;
  LIST(const Kernel *) kernels; ///< In the order in which they run.
  OpList unfused;
} Outcome;
typedef LIST(Outcome *) Outcomes;

/// A view is no work of its own, unless it is stored.
static bool isWork(const Kernel *kernel, const FusionNode *node) {
  bool isStored = false;
  EACH(output, kernel->outputs) isStored |= definerOf(output->value).ptr == node->op.ptr;
  return isStored || !node->isFree;
}

static void addUnfused(Arena *arena, Outcome *outcome, MlirOperation op) {
  EACH(known, outcome->unfused)
    if (mlirLocationEqual(locationOf(*known), locationOf(op)) &&
        attributeOf(*known, UNFUSED_ATTRIBUTE).ptr == attributeOf(op, UNFUSED_ATTRIBUTE).ptr)
      return;
  PUSH(arena, outcome->unfused, op);
}

/// Inner regions come before those around them.
static void addNode(Table *byTag, Outcomes *outcomes, const Kernel *kernel, const FusionNode *node) {
  MlirAttribute tags = attributeOf(node->op, STRICT_ATTRIBUTE);
  for (int i = elementCount(tags) - 1; i >= 0; i--) {
    Outcome *outcome = tableGet(byTag, elementAt(tags, i).ptr);
    if (!outcome) {
      outcome = COPY(byTag->arena, (&(Outcome){.tag = elementAt(tags, i), .outermost = node->region}), 1);
      tableSet(byTag, outcome->tag.ptr, outcome);
      PUSH(byTag->arena, *outcomes, outcome);
    }
    if (attributeOf(node->op, UNFUSED_ATTRIBUTE).ptr) addUnfused(byTag->arena, outcome, node->op);
    else if (!outcome->kernels.count || outcome->kernels.items[outcome->kernels.count - 1] != kernel)
      PUSH(byTag->arena, outcome->kernels, kernel);
  }
}

static Outcomes outcomesOf(const Plan *plan) {
  Table byTag = {.arena = plan->analysis->pool->arena};
  Outcomes outcomes = {0};
  for (int i = plan->kernels.count - 1; plan->regions->count && i >= 0; i--) {
    const Kernel *kernel = plan->kernels.items[i];
    if (kernel->step.ptr) addNode(&byTag, &outcomes, kernel, kernel->root);
    EACH(member, kernel->members)
      if ((*member)->region && isWork(kernel, *member)) addNode(&byTag, &outcomes, kernel, *member);
  }
  return outcomes;
}

bool anchorFailedRegions(const Plan *plan) {
  Outcomes outcomes = outcomesOf(plan);
  bool found = false;
  EACH(outcome, outcomes)
    if ((*outcome)->kernels.count > 1) found = (*outcome)->outermost->isAnchored = true;
  return found;
}

typedef struct {
  LIST(MlirLocation) places;
  LIST(const char *) texts;
} Notes;

static void emit(const Outcome *outcome, const char *message, const Notes *notes) {
  glueEmitErrorWithNotes(mlirLocationFromAttribute(fieldOf(outcome->tag, "at")), message, notes->places.count,
                         notes->places.items, notes->texts.items);
}

static void reportUnfused(Arena *arena, const Outcome *outcome) {
  Notes notes = {0};
  EACH(op, outcome->unfused) {
    PUSH(arena, notes.places, locationOf(*op));
    PUSH(arena, notes.texts, stringOf(attributeOf(*op, UNFUSED_ATTRIBUTE)));
  }
  emit(outcome,
       arenaFormat(arena, "Found unfused operators: the strict region leaves %d outside its kernel",
                   notes.texts.count),
       &notes);
}

static const char *describeKernel(Arena *arena, const Kernel *kernel, int number) {
  OriginSet origins = originSetIn(arena);
  for (int i = kernel->members.count - 1; i >= 0; i--)
    originSetAdd(&origins, locationOf(kernel->members.items[i]->op));
  Text text = {.arena = arena};
  textFormat(&text, "kernel %d has", number);
  EACH(origin, origins.members) {
    const char *target = originRead(arena, *origin).target;
    textFormat(&text, "%s %s%s%s", origin == origins.members.items ? "" : ",", target, *target ? " at " : "",
               originString(arena, *origin));
  }
  if (kernel->reference) textFormat(&text, "; it is scalar code: %s", kernel->reference);
  else textFormat(&text, "; its value is stored because %s", refusalText(kernel->boundary));
  return textString(&text);
}

static void reportKernels(Arena *arena, const Outcome *outcome) {
  Notes notes = {0};
  EACH(kernel, outcome->kernels) {
    PUSH(arena, notes.places, locationOf((*kernel)->members.items[0]->op));
    PUSH(arena, notes.texts, describeKernel(arena, *kernel, notes.places.count));
  }
  emit(outcome,
       arenaFormat(arena, "Found multiple fusions: the strict region compiles to %d kernels",
                   notes.texts.count),
       &notes);
}

bool checkRegions(const Plan *plan) {
  Arena *arena = plan->analysis->pool->arena;
  Outcomes outcomes = outcomesOf(plan);
  bool passed = true;
  EACH(item, outcomes) {
    const Outcome *outcome = *item;
    if (fieldOf(outcome->tag, "unchecked").ptr) continue;
    if (outcome->unfused.count) reportUnfused(arena, outcome);
    if (outcome->kernels.count > 1) reportKernels(arena, outcome);
    passed &= !outcome->unfused.count && outcome->kernels.count <= 1;
  }
  return passed;
}
