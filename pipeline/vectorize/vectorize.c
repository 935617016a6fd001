// fuse-vectorize: reads each kernel into terms, schedules them, and emits a function for each phase.
#include "pipeline/linalg/ordered.h"
#include "pipeline/passes.h"
#include "pipeline/vectorize/launch.h"

static bool vectorizeKernel(KernelCompiler *compiler, MlirOperation kernel, KernelCode *code) {
  ExprPool *pool = compiler->analysis->pool;
  EACH_OP(op, blockOf(kernel, 0))
    if (isSort(op)) return compileSort(compiler, kernel, op, code);
  KernelContext context = {.terms = termsCreate(pool, locationOf(kernel)),
                           .target = &compiler->target,
                           .lanes = compiler->target.vectorBits / 32,
                           .argumentCount = operandCount(kernel)};
  Program program;
  code->reference = readKernel(compiler->analysis, kernel, &context, &program);
  if (code->reference) return true;
  PhaseList phases = scheduleKernel(program);
  EACH(temporary, context.temporaries) PUSH(pool->arena, code->temporaries, *temporary);
  code->sizes.first = context.argumentCount;
  Builder outer = builderBefore(pool->arena, kernel);
  EACH(phase, phases) {
    Builder body = beginKernelFunction(&outer);
    emitPhase(phase, &body, &compiler->externals, &code->sizes);
    Expr tasks = exprConstant(pool, 1);
    EACH(loop, phase->tasks) tasks = exprMultiply(tasks, extentOf(*loop));
    addKernelPhase(compiler, code, &body, compiler->pass->module, tasks, phase->work, phase->scratchBytes);
  }
  return !pool->overflowed ||
         errorAt(pool->arena, locationOf(kernel), "an index or a size overflows 64 bits");
}

static bool run(Pass *pass) { return launchKernels(pass, false, vectorizeKernel); }

const PassInfo VECTORIZE_PASS = {
    .name = "fuse-vectorize", .summary = "Turn kernels into functions of vector loops", .run = run};
