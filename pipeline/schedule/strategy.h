// A schedule is a strategy and the values of its knobs. Guessed, forced and measured ones all have this form.
//
// A strategy decides in `complete`, which builds nothing that lasts, and builds in `build` or `split`, which
// choose nothing. No choice depends on the number of threads, so no result does.
#pragma once

#include "pipeline/terms/phase.h"
#include "pipeline/terms/tiling.h"

enum { MAX_KNOBS = 16, UNSET = -1 };

typedef struct {
  const char *name;
  int64_t least, most;
  const char *const *words; ///< If set, the names of the values from 0, up to a null.
  /// How the tuner moves it. One that moves by vectors must be a multiple of the lanes.
  enum { BY_FACTORS, BY_ONES, BY_VECTORS } steps;
  bool changesRounding; ///< Where the kernel sums floats.
  /// Large sizes are slow with the word that suits small ones, or where one has the knob and the other does
  /// not.
  bool dependsOnSizes;
  unsigned dependents; ///< A bit for each knob that is guessed again when the tuner moves this one.
} Knob;

#define WORDS(...)                                                                                           \
  .words = (const char *const[]) { __VA_ARGS__, NULL }
#define YES_OR_NO WORDS("false", "true")

/// The unrolling of one vector loop.
typedef struct {
  int64_t vectors, most;
  bool sumsFloats; ///< Along the loop, so that unrolling changes the rounding.
} Unrolling;
typedef LIST(Unrolling) Unrollings;

typedef struct Strategy Strategy;

typedef struct {
  const Strategy *strategy;
  int64_t knobs[MAX_KNOBS]; ///< One that makes no difference to the program stays UNSET.
  bool hasVectorLoops;
  LoopSet vectorLoops;
  Unrollings unroll; ///< For each vector loop, or one for all; none to guess.
  bool isSlow;       ///< It is legal, but a later strategy is expected to be quicker.
} Schedule;

struct Strategy {
  const char *name;
  Knob knobs[MAX_KNOBS];
  /// Whether it has the knob `vectorize`, and gets programs with those loops innermost; and the knob
  /// `unroll`.
  bool takesVectorLoops, takesUnroll;
  bool takesKeyChunks;
  /// Guesses the knobs that are UNSET, given the others. Returns null, or why the schedule is not legal.
  const char *(*complete)(Program p, Schedule *s);
  /// One of these two is set. The first fills in a phase's loops and nests. The second gives programs that
  /// each get a schedule of their own.
  void (*build)(Program *p, const Schedule *s, Phase *phase);
  ProgramList (*split)(Program p, const Schedule *s);
};

extern const Strategy SPLIT_ATTENTION, ATTENTION, DECODE_ATTENTION, GEMV, GEMM, DEPTHWISE, SPLIT_TRANSPOSE,
    TRANSPOSED_RESULTS, SPLIT_REDUCTION, DOTS, TRANSPOSED_BLOCKS, PACKED_TILES, TRANSPOSED_ROWS, ROW_BLOCKS,
    COLUMN_REDUCTION, ROWS;

/// In the order in which they are tried, up to a null. The last takes any program.
extern const Strategy *const STRATEGIES[];

/// With no knob set.
Schedule scheduleOf(const Strategy *strategy);

/// The knob's value, which becomes `guess` if it has none.
static inline int64_t knobOr(Schedule *s, int knob, int64_t guess) {
  return s->knobs[knob] == UNSET ? s->knobs[knob] = guess : s->knobs[knob];
}

/// A reason for `complete` to return.
const char *refuse(const Program *p, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));
