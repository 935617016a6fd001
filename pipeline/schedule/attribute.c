#include "pipeline/schedule/attribute.h"

#include <inttypes.h>
#include <string.h>

#define VECTORIZE "vectorize"
#define UNROLL "unroll"
/// For an empty list.
#define NONE "none"

typedef LIST(int64_t) Numbers;

static MlirAttribute listAttribute(const Builder *b, Numbers numbers) {
  return numbers.count ? mlirDenseI64ArrayGet(b->context, numbers.count, numbers.items)
                       : stringAttribute(b, NONE);
}

static void addKnob(const Builder *b, AttributeList *knobs, const char *name, MlirAttribute value) {
  PUSH(b->arena, *knobs, stringAttribute(b, name));
  PUSH(b->arena, *knobs, value);
}

MlirAttribute writeSchedule(const Builder *b, const Schedule *s) {
  AttributeList knobs = {0};
  Numbers loops = {0}, vectors = {0};
  EACH_LOOP(loop, s->vectorLoops) PUSH(b->arena, loops, loop);
  if (s->hasVectorLoops) addKnob(b, &knobs, VECTORIZE, listAttribute(b, loops));
  for (int i = 0; i < MAX_KNOBS; i++) {
    const Knob *knob = &s->strategy->knobs[i];
    if (s->knobs[i] == UNSET) continue;
    addKnob(b, &knobs, knob->name,
            knob->words ? stringAttribute(b, knob->words[s->knobs[i]]) : integerAttribute(b, s->knobs[i]));
  }
  bool differ = false;
  EACH(loop, s->unroll) {
    PUSH(b->arena, vectors, loop->vectors);
    differ |= loop->vectors != s->unroll.items[0].vectors;
  }
  if (vectors.count)
    addKnob(b, &knobs, UNROLL, differ ? listAttribute(b, vectors) : integerAttribute(b, vectors.items[0]));
  return glueScheduleGet(stringAttribute(b, s->strategy->name), arrayAttribute(b, knobs));
}

const char *scheduleString(Arena *arena, MlirAttribute attribute) {
  Text text = {.arena = arena};
  mlirAttributePrint(attribute, textCollect, &text);
  const char *start = strchr(textString(&text), '<') + 1;
  return arenaString(arena, start, strlen(start) - 1);
}

const char *schedulesString(Arena *arena, MlirAttribute list) {
  Text text = {.arena = arena};
  for (int i = 0; i < elementCount(list); i++)
    textFormat(&text, "%s%s", i ? "; " : "", scheduleString(arena, elementAt(list, i)));
  return textString(&text);
}

int64_t knobLimit(const Knob *knob) {
  int64_t count = 0;
  while (knob->words && knob->words[count]) count++;
  return knob->words ? count - 1 : knob->most;
}

/// An integer is a list of one. Returns false for a word other than NONE.
static bool readList(Arena *arena, MlirAttribute value, Numbers *numbers) {
  if (mlirAttributeIsAString(value)) return strcmp(stringOf(value), NONE) == 0;
  if (isI64(value)) PUSH(arena, *numbers, integerOf(value));
  else
    for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(value); i++)
      PUSH(arena, *numbers, mlirDenseI64ArrayGetElement(value, i));
  return true;
}

static const char *readVectorLoops(const Program *p, MlirAttribute value, Schedule *s) {
  Numbers loops = {0};
  bool isValid = readList(p->kernel->terms.arena, value, &loops);
  EACH(loop, loops) {
    isValid &= *loop >= 0 && *loop < MAX_LOOPS;
    s->vectorLoops |= loopBit((int)*loop);
  }
  s->hasVectorLoops = true;
  return isValid ? NULL : "'" VECTORIZE "' must be a list of loops' numbers, or " NONE;
}

static const char *readUnroll(const Program *p, MlirAttribute value, Schedule *s) {
  Arena *arena = p->kernel->terms.arena;
  Numbers vectors = {0};
  bool isValid = readList(arena, value, &vectors) && vectors.count;
  EACH(count, vectors) {
    isValid &= *count == 1 || *count == 2 || *count == MAX_UNROLL;
    PUSH(arena, s->unroll, (Unrolling){.vectors = *count});
  }
  return isValid ? NULL : "'" UNROLL "' must be 1, 2 or 4, or a list with one of those for each vector loop";
}

static void addName(Text *list, const char *name) {
  textFormat(list, "%s%s", list->length ? ", " : "", name);
}

static const char *readKnob(const Program *p, const Knob *knob, MlirAttribute given, int64_t *value) {
  if (knob->words) {
    Text words = {.arena = p->kernel->terms.arena};
    for (*value = 0; knob->words[*value]; ++*value) {
      if (mlirAttributeIsAString(given) && strcmp(stringOf(given), knob->words[*value]) == 0) return NULL;
      addName(&words, knob->words[*value]);
    }
    return refuse(p, "'%s' must be one of %s", knob->name, textString(&words));
  }
  *value = isI64(given) ? integerOf(given) : UNSET;
  if (*value < knob->least || *value > knob->most)
    return refuse(p, "'%s' must be a number from %" PRId64 " to %" PRId64, knob->name, knob->least,
                  knob->most);
  if (knob->steps == BY_VECTORS && *value % p->kernel->lanes)
    return refuse(p, "'%s' must be a multiple of %d, the lanes of a vector", knob->name, p->kernel->lanes);
  return NULL;
}

static const char *readNamedKnob(const Program *p, const char *name, MlirAttribute value, Schedule *s) {
  const Strategy *strategy = s->strategy;
  Text known = {.arena = p->kernel->terms.arena};
  if (strategy->takesVectorLoops && strcmp(name, VECTORIZE) == 0) return readVectorLoops(p, value, s);
  if (strategy->takesUnroll && strcmp(name, UNROLL) == 0) return readUnroll(p, value, s);
  if (strategy->takesVectorLoops) addName(&known, VECTORIZE);
  for (int i = 0; i < MAX_KNOBS && strategy->knobs[i].name; i++) {
    if (strcmp(name, strategy->knobs[i].name) == 0)
      return readKnob(p, &strategy->knobs[i], value, &s->knobs[i]);
    addName(&known, strategy->knobs[i].name);
  }
  if (strategy->takesUnroll) addName(&known, UNROLL);
  return refuse(p, "there is no knob '%s'; %s has %s", name, strategy->name,
                known.length ? textString(&known) : NONE);
}

const char *readSchedule(const Program *p, MlirAttribute attribute, Schedule *s) {
  MlirAttribute name, knobs;
  Text known = {.arena = p->kernel->terms.arena};
  *s = scheduleOf(NULL);
  glueScheduleParts(attribute, &name, &knobs);
  if (strcmp(stringOf(name), "default") == 0) return elementCount(knobs) ? "it has no knobs" : NULL;
  for (const Strategy *const *strategy = STRATEGIES; *strategy; strategy++) {
    if (strcmp(stringOf(name), (*strategy)->name) == 0) s->strategy = *strategy;
    addName(&known, (*strategy)->name);
  }
  if (!s->strategy) return refuse(p, "there is no such strategy; they are default, %s", textString(&known));
  for (int i = 0; i < elementCount(knobs); i += 2) {
    const char *knob = stringOf(elementAt(knobs, i));
    for (int j = 0; j < i; j += 2)
      if (elementAt(knobs, j).ptr == elementAt(knobs, i).ptr) return refuse(p, "'%s' is given twice", knob);
    const char *problem = readNamedKnob(p, knob, elementAt(knobs, i + 1), s);
    if (problem) return problem;
  }
  return NULL;
}
