// fuse-vectorize: reads each kernel into terms, schedules them, and emits a function for each phase.
#include "pipeline/linalg/ordered.h"
#include "pipeline/passes.h"
#include "pipeline/vectorize/launch.h"

/// A kernel's code for all sizes, or for some.
typedef struct {
  KernelContext context;
  Program program;
  PhaseList phases;
} Version;

/// Returns null, or why the kernel cannot be vectorized.
static const char *readVersion(const KernelCompiler *compiler, Analysis *a, MlirOperation kernel,
                               Version *v) {
  v->context = (KernelContext){.terms = termsCreate(a->pool, locationOf(kernel)),
                               .target = &compiler->target,
                               .lanes = compiler->target.vectorBits / 32};
  return readKernel(a, kernel, &v->context, &v->program);
}

/// Reads the kernel again with its short sizes at their hints. Returns what is 1 for those sizes and else 0.
static Expr readShortVersion(const KernelCompiler *compiler, MlirOperation kernel, Program general,
                             Version *v) {
  ExprPool *pool = compiler->analysis->pool;
  ExprList symbols = findShortSymbols(general);
  Expr zero = exprConstant(pool, 0), distance = zero;
  if (!symbols.count) return zero;
  MlirOperation function = compiler->analysis->function;
  Analysis a = analysisOf(poolFor(pool->arena, function), function);
  EACH(symbol, symbols) {
    Expr hint = exprHint(*symbol);
    exprFixSymbol(exprNamed(a.pool, (*symbol)->name), hint->value);
    distance = exprAdd(distance, exprSubtract(exprMax(*symbol, hint), exprMin(*symbol, hint)));
  }
  bool isRead = !readVersion(compiler, &a, kernel, v) && !a.pool->overflowed;
  return isRead ? exprMax(exprSubtract(exprConstant(pool, 1), distance), zero) : zero;
}

static void scheduleVersion(MlirOperation kernel, Version *v, KernelCode *code) {
  v->context.argumentCount = operandCount(kernel) + code->temporaries.count;
  v->phases = scheduleKernel(v->program);
  EACH(temporary, v->context.temporaries) PUSH(v->context.terms.arena, code->temporaries, *temporary);
}

/// Its phases have no tasks where `applies` is 0.
static bool emitVersion(KernelCompiler *compiler, MlirOperation kernel, const Version *v, Expr applies,
                        KernelCode *code) {
  ExprPool *pool = v->context.terms.exprs;
  Builder outer = builderBefore(pool->arena, kernel);
  EACH(phase, v->phases) {
    Builder body = beginKernelFunction(&outer);
    emitPhase(phase, &body, &compiler->externals, &code->sizes);
    Expr tasks = readSize(applies->pool, writeSize(outer.context, flatExtent(pool, phase->tasks)));
    addKernelPhase(compiler, code, &body, compiler->pass->module, exprMultiply(tasks, applies), phase->work,
                   phase->scratchBytes);
  }
  return (!pool->overflowed && !applies->pool->overflowed) ||
         errorAt(pool->arena, locationOf(kernel), "an index or a size overflows 64 bits");
}

static bool vectorizeKernel(KernelCompiler *compiler, MlirOperation kernel, KernelCode *code) {
  EACH_OP(op, blockOf(kernel, 0))
    if (isSort(op)) return compileSort(compiler, kernel, op, code);
  Version general, special;
  code->reference = readVersion(compiler, compiler->analysis, kernel, &general);
  if (code->reference) return true;
  Expr isShort = readShortVersion(compiler, kernel, general.program, &special);
  if (!exprIs(isShort, 0)) scheduleVersion(kernel, &special, code);
  scheduleVersion(kernel, &general, code);
  code->sizes.first = operandCount(kernel) + code->temporaries.count;
  return (exprIs(isShort, 0) || emitVersion(compiler, kernel, &special, isShort, code)) &&
         emitVersion(compiler, kernel, &general, exprOffset(exprScale(isShort, -1), 1), code);
}

static bool run(Pass *pass) { return launchKernels(pass, false, vectorizeKernel); }

const PassInfo VECTORIZE_PASS = {
    .name = "fuse-vectorize", .summary = "Turn kernels into functions of vector loops", .run = run};
