#include "pipeline/schedule/strategy.h"

const Strategy *const STRATEGIES[] = {&SPLIT_ATTENTION,
                                      &ATTENTION,
                                      &DECODE_ATTENTION,
                                      &GEMV,
                                      &GEMM,
                                      &DEPTHWISE,
                                      &SPLIT_TRANSPOSE,
                                      &TRANSPOSED_RESULTS,
                                      &SPLIT_REDUCTION,
                                      &DOTS,
                                      &TRANSPOSED_BLOCKS,
                                      &PACKED_TILES,
                                      &TRANSPOSED_ROWS,
                                      &ROW_BLOCKS,
                                      &COLUMN_REDUCTION,
                                      &ROWS,
                                      NULL};

Schedule scheduleOf(const Strategy *strategy) {
  Schedule s = {.strategy = strategy};
  for (int i = 0; i < MAX_KNOBS; i++) s.knobs[i] = UNSET;
  return s;
}

const char *refuse(const Program *p, const char *format, ...) {
  Text reason = {.arena = p->kernel->terms.arena};
  va_list arguments;
  va_start(arguments, format);
  textFormatList(&reason, format, arguments);
  va_end(arguments);
  return textString(&reason);
}
