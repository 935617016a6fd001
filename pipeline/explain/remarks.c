// fuse-explain: emits a remark for each kernel and fallback that the module would compile to. It works on a
// copy, so the module stays as it is.
#include "pipeline/explain/glue.h"
#include "pipeline/explain/report.h"
#include "pipeline/passes.h"

typedef struct {
  Arena *arena;
  LIST(MlirLocation) places;
  Strings texts;
} Notes;

static void addNote(Notes *notes, MlirLocation place, const char *text) {
  if (!text) return;
  PUSH(notes->arena, notes->places, place);
  PUSH(notes->arena, notes->texts, text);
}

static void emitStep(Arena *arena, const Report *report, const ReportStep *step) {
  Notes notes = {.arena = arena};
  // The last op's, since a diagnostic shows only the first place of several.
  MlirLocation place =
      step->ops.count ? step->ops.items[step->ops.count - 1].source->location : step->location;
  EACH(op, step->ops)
    addNote(&notes, op->source->location, arenaFormat(arena, "has %s", sourceString(arena, op->source)));
  EACH(write, step->writes) {
    const ReportBuffer *buffer = write->buffer;
    Text text = {.arena = arena};
    textFormat(&text, "%s is %s, from %s", buffer->name, layoutString(arena, &buffer->type),
               sourceNames(arena, &buffer->origins));
    EACH(line, write->formula) textFormat(&text, "\n  %s", *line);
    addNote(&notes, place, textString(&text));
  }
  addNote(&notes, place, scheduleSentence(arena, step));
  addNote(&notes, place, reasonSentence(arena, step));
  addNote(&notes, step->consumer ? step->consumer->location : place, boundarySentence(arena, step));
  const char *within = step->region ? arenaFormat(arena, ", within '%s',", step->region->name) : "";
  const char *message =
      arenaFormat(arena, "%s of %s%s reads %s; writes %s", stepTitle(arena, step), report->name, within,
                  trafficString(arena, &step->reads), trafficString(arena, &step->writes));
  glueEmitRemark(place, message, notes.texts.count, notes.places.items, notes.texts.items);
}

static bool run(Pass *pass) {
  FuseMode mode;
  if (!parseMode(passOption(pass, "mode"), &mode))
    return errorAt(pass->arena, locationOf(pass->module), "'mode' must be fused, unfused or reference");
  Reports reports = {0};
  MlirOperation copy = mlirOperationClone(pass->module);
  bool explained = explainModule(pass->arena, copy, mode, &reports);
  mlirOperationDestroy(copy);
  for (int i = 0; explained && i < reports.count; i++)
    EACH(step, reports.items[i]->steps)
      if ((*step)->kind != REPORT_REGION) emitStep(pass->arena, reports.items[i], *step);
  return explained;
}

const PassInfo EXPLAIN_PASS = {
    .name = "fuse-explain",
    .summary = "Emit a remark for each kernel and fallback, with its ops, buffers and reasons",
    .options = {{"mode", "fused, unfused or reference", "fused"}},
    .run = run,
};
