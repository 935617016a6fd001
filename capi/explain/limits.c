// Measures how quickly this machine multiplies, and reads memory of each size. Both loops are compiled for
// the explanation's CPU, and run by the runtime's threads, as kernels are.
#include "capi/explain/explanation.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/// Independent accumulators, the turns of one task's loop, and how many times a figure is taken.
enum { CHAINS = 12, READ_CHAINS = 4, TURNS = 1 << 12, ATTEMPTS = 5 };
/// A task reads this much. Each figure comes from at least that many bytes in all.
enum { TASK_BYTES = 1 << 12, ATTEMPT_BYTES = 1 << 24 };

/// A function of a kernel's type. It runs `turns` turns for each task, and stores its totals in scratch
/// space. Word 1 of its arguments is the memory that it reads, and word 2 how often it goes over its tasks.
static void writeLoop(Text *ir, const char *name, int lanes, int chains, int turns, bool reads) {
  const char *vector = arenaFormat(ir->arena, "<%d x float>", lanes);
  textFormat(ir,
             "define void @%s(ptr %%words, ptr %%scratch, i64 %%first, i64 %%end) {\nentry:\n"
             "%%p1 = getelementptr ptr, ptr %%words, i64 1\n%%memory = load ptr, ptr %%p1\n"
             "%%p2 = getelementptr ptr, ptr %%words, i64 2\n%%rounds = load i64, ptr %%p2\n"
             "%%x = load %s, ptr %%memory, align 4\n%%low = mul i64 %%first, %d\n%%high = mul i64 %%end, %d\n"
             "br label %%round\nround:\n%%r = phi i64 [0, %%entry], [%%r1, %%done]\nbr label %%turn\nturn:\n"
             "%%i = phi i64 [%%low, %%round], [%%i1, %%turn]\n",
             name, vector, turns, turns);
  for (int i = 0; i < chains; i++)
    textFormat(ir, "%%a%d = phi %s [splat (float %d.0), %%round], [%%b%d, %%turn]\n", i, vector, i, i);
  for (int i = 0; i < chains; i++) {
    if (!reads)
      textFormat(ir, "%%b%d = call %s @llvm.fmuladd(%s %%x, %s %%x, %s %%a%d)\n", i, vector, vector, vector,
                 vector, i);
    else
      textFormat(ir,
                 "%%q%d = getelementptr [%d x %s], ptr %%memory, i64 %%i, i64 %d\n"
                 "%%b%d = load volatile %s, ptr %%q%d, align 4\n",
                 i, chains, vector, i, i, vector, i);
  }
  textFormat(ir, "%%i1 = add i64 %%i, 1\n%%more = icmp slt i64 %%i1, %%high\nbr i1 %%more, label %%turn, "
                 "label %%done\ndone:\n");
  for (int i = 0; i < chains; i++)
    textFormat(ir, "store volatile %s %%b%d, ptr %%scratch, align 4\n", vector, i);
  textFormat(ir, "%%r1 = add i64 %%r, 1\n%%again = icmp slt i64 %%r1, %%rounds\n"
                 "br i1 %%again, label %%round, label %%exit\nexit:\nret void\n}\n");
}

static FuseStatus *compileLoops(Arena *arena, const Target *target, int chains, LLVMOrcLLJITRef *jit) {
  Text ir = {.arena = arena};
  int lanes = target->vectorBits / 32;
  writeLoop(&ir, "multiply", lanes, chains, TURNS, false);
  writeLoop(&ir, "read", lanes, READ_CHAINS, TASK_BYTES / (READ_CHAINS * 4 * lanes), true);
  LLVMMemoryBufferRef text =
                          LLVMCreateMemoryBufferWithMemoryRange(textString(&ir), ir.length, "limits", true),
                      object;
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module;
  initializeTargets();
  FuseStatus *status = LLVMParseIRInContext2(context, text, &module, NULL)
                           ? statusFormat(FUSE_ERROR_GRAPH, "the loops do not parse")
                           : compileModule(module, target, (Listings){0}, &object);
  LLVMDisposeMemoryBuffer(text);
  LLVMContextDispose(context);
  return status ? status : linkObjects((Objects){&object, 1, 1}, FUSE_DEBUG_NONE, jit);
}

/// The least seconds that a task takes, with all threads at work on fixed shares.
static double timeTasks(Frame *frame, void *function, void *memory, int64_t tasks, int64_t rounds) {
  enum { SHARED_WORK = 1 << 20, SCRATCH_BYTES = 128 };
  void *arguments[] = {frame, memory, (void *)(intptr_t)rounds};
  double least = INFINITY;
  for (int i = 0; i < ATTEMPTS; i++) {
    int64_t start = nanosecondsNow();
    fuseRuntimePhase(frame, (KernelFunction)function, arguments, tasks, SHARED_WORK, SCRATCH_BYTES, 1, false);
    least = fmin(least, 1e-9 * (double)(nanosecondsNow() - start) / (double)(tasks * rounds));
  }
  return least;
}

static Limits measure(Arena *arena, const FuseExplanation *e, double mostBytes) {
  Limits limits = {0};
  LLVMOrcLLJITRef jit = NULL;
  void *multiply = NULL, *read = NULL;
  int sizes = 1, chains = CHAINS * e->target.registers / 16;
  while (sizes < MEASURED_SIZES && ldexp(LEAST_MEASURED_BYTES, 2 * sizes) <= mostBytes) sizes++;
  size_t bytes = (size_t)LEAST_MEASURED_BYTES << 2 * (sizes - 1);
  FuseStatus *status = compileLoops(arena, &e->target, chains, &jit);
  if (!status) status = lookUp(jit, "multiply", &multiply);
  if (!status) status = lookUp(jit, "read", &read);
  char *memory = status ? NULL : aligned_alloc(TASK_BYTES, bytes), *unused;
  Frame *frame = memory ? fuseRuntimeEnter(0, &unused) : NULL;
  if (frame) {
    frame->options.threads = e->threads;
    memset(memory, 0x3C, bytes); // Small normal floats, on pages of their own.
    limits.flops = 2.0 * TURNS * chains * e->target.vectorBits / 32 /
                   timeTasks(frame, multiply, memory, e->threads, 128);
    for (int i = 0; i < sizes; i++) {
      int64_t size = (int64_t)LEAST_MEASURED_BYTES << 2 * i;
      limits.bytesPerSecond[i] =
          TASK_BYTES / timeTasks(frame, read, memory, size / TASK_BYTES, 1 + ATTEMPT_BYTES / size);
    }
    if (frame->status) limits.flops = 0;
    fuseRuntimeLeave(frame);
  }
  free(memory);
  if (jit) disposeJit(jit);
  fuseStatusDestroy(status);
  return limits;
}

void measureLimits(Arena *arena, FuseExplanation *const *explanations, int count) {
  const FuseExplanation *last = NULL;
  double mostBytes = 0;
  for (int i = 0; i < count; i++) mostBytes = fmax(mostBytes, reportBytes(explanations[i]->report));
  for (int i = 0; i < count; i++) {
    FuseExplanation *e = explanations[i];
    if (!e->report->calls || e->report->modelledCores || e->report->limits.flops) continue;
    bool isSame =
        last && last->threads == e->threads && strcmp(last->target.features, e->target.features) == 0;
    e->report->limits = isSame ? last->report->limits : measure(arena, e, mostBytes);
    last = e;
  }
}
