// fuse-vectorize: emits a function for each phase of each kernel's schedules.
#include "pipeline/generate/launch.h"
#include "pipeline/passes.h"
#include "pipeline/schedule/versions.h"
#include "pipeline/terms/reach.h"

/// The phase has no tasks where its version does not apply.
static void emitVersion(KernelCompiler *compiler, MlirOperation kernel, const Version *v, const Phase *phase,
                        KernelCode *code) {
  ExprPool *pool = v->context.terms.exprs;
  Builder outer = builderBefore(pool->arena, kernel), body = beginKernelFunction(&outer);
  emitPhase(phase, &body, &compiler->externals, &code->sizes);
  Expr tasks = readSize(v->applies->pool, writeSize(outer.context, flatExtent(pool, phase->tasks)));
  addKernelPhase(compiler, code, &body, compiler->pass->module,
                 (PhaseSizes){exprScale(exprMultiply(tasks, v->applies), phase->slices), phase->work,
                              phase->scratchBytes, phase->slices});
}

static void addReaches(MlirOperation kernel, const Phase *phase, KernelCode *code) {
  Reaches reaches = reachesOf(phase);
  EACH(reach, reaches)
    PUSH(phase->kernel->terms.arena, code->reaches,
         mlirDenseI64ArrayGet(mlirOperationGetContext(kernel), sizeof *reach / sizeof(int64_t),
                              (const int64_t *)reach));
}

static bool vectorizeKernel(KernelCompiler *compiler, MlirOperation kernel, KernelCode *code) {
  Arena *arena = compiler->pass->arena;
  ScheduledKernel scheduled;
  if (!scheduleKernel(compiler->analysis, &compiler->machine, kernel, &scheduled)) return false;
  if (sortIn(kernel).ptr) return compileSort(compiler, kernel, sortIn(kernel), code);
  code->reference = scheduled.reference;
  EACH(v, scheduled.versions)
    EACH(temporary, (*v)->context.temporaries) PUSH(arena, code->temporaries, *temporary);
  code->sizes.first = operandCount(kernel) + code->temporaries.count;
  int next = 0;
  EACH(v, scheduled.versions) {
    while (next < (*v)->phaseEnd)
      emitVersion(compiler, kernel, *v, &scheduled.selection.phases.items[next++], code);
    if ((*v)->context.terms.exprs->overflowed || (*v)->applies->pool->overflowed)
      return errorAt(arena, locationOf(kernel), "an index or a size overflows 64 bits");
  }
  if (next == 1) addReaches(kernel, scheduled.selection.phases.items, code);
  return true;
}

static bool run(Pass *pass) { return launchKernels(pass, false, vectorizeKernel); }

const PassInfo VECTORIZE_PASS = {.name = "fuse-vectorize",
                                 .summary =
                                     "Turn kernels into functions of vector loops, as their schedules say",
                                 .run = run};
