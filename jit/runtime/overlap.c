// Keeps the tensors that a call writes apart from each other, and from those that it reads.
#include "jit/runtime/runtime.h"

#include <string.h>

enum { SHADOW_ALIGNMENT = 64 };

static uint64_t magnitude(int64_t value) { return value < 0 ? -(uint64_t)value : (uint64_t)value; }

bool hasDistinctElements(const RunBuffer *buffer, const int64_t *sizes) {
  for (int i = 0; i < buffer->rank; i++) {
    uint64_t stride = magnitude(sizeIn(sizes, buffer->strides[i])), reach = 0;
    for (int j = 0; j < buffer->rank; j++) {
      uint64_t other = magnitude(sizeIn(sizes, buffer->strides[j]));
      if (other < stride || (other == stride && j < i))
        reach += other * (uint64_t)(sizeIn(sizes, buffer->sizes[j]) - 1);
    }
    if (sizeIn(sizes, buffer->sizes[i]) > 1 && reach >= stride) return false;
  }
  return true;
}

/// The addresses from a tensor's lowest element to just past its highest.
typedef struct {
  uintptr_t low, high;
  int buffer;
} Span;

static inline Span spanOf(const Frame *frame, int buffer) {
  Extent extent = byteExtentOf(&frame->program->buffers[buffer], frame->sizes);
  uintptr_t first = (uintptr_t)frame->addresses[buffer];
  return (Span){first + (uintptr_t)extent.low, first + (uintptr_t)extent.high, buffer};
}

static bool isBefore(const Span *x, const Span *y) {
  return x->low != y->low ? x->low < y->low : x->buffer < y->buffer;
}

/// Shell's sort, since qsort allocates.
static void sortSpans(Span *spans, int count) {
  int gap = 1;
  while (gap < count / 3) gap = 3 * gap + 1;
  for (; gap; gap /= 3) {
    for (int i = gap; i < count; i++) {
      Span span = spans[i];
      int j = i;
      for (; j >= gap && isBefore(&span, &spans[j - gap]); j -= gap) spans[j] = spans[j - gap];
      spans[j] = span;
    }
  }
}

typedef struct {
  Frame *frame;
  Span *written; ///< Sorted, and disjoint once they have been separated.
  int writtenCount;
  Span *shadowed;
  int shadowedCount;
} Spans;

/// `span` overlaps the written tensor `other`.
static FuseStatus *resolve(Spans *s, Span span, int other) {
  int inputs = s->frame->program->inputCount;
  int later = span.buffer > other ? span.buffer : other, earlier = span.buffer + other - later;
  if (later >= inputs)
    return statusFormat(FUSE_ERROR_ARGUMENT, "output %d overlaps %s %d", later - inputs,
                        earlier < inputs ? "input" : "output", earlier < inputs ? earlier : earlier - inputs);
  if (!s->shadowedCount || s->shadowed[s->shadowedCount - 1].buffer != span.buffer)
    s->shadowed[s->shadowedCount++] = span;
  return NULL;
}

static FuseStatus *separateWritten(Spans *s, int tensors) {
  const RunProgram *program = s->frame->program;
  int count = 0;
  for (int i = 0; i < tensors; i++) {
    Span span = program->buffers[i].isWritten ? spanOf(s->frame, i) : (Span){0};
    if (span.low == span.high) continue;
    bool isInput = i < program->inputCount;
    if (!hasDistinctElements(&program->buffers[i], s->frame->sizes))
      return statusFormat(FUSE_ERROR_ARGUMENT, "%s %d has strides that make its elements overlap%s",
                          isInput ? "input" : "output", isInput ? i : i - program->inputCount,
                          isInput ? ", and the graph writes it" : "");
    s->written[count++] = span;
  }
  sortSpans(s->written, count);
  for (int i = 0; i < count; i++) {
    Span span = s->written[i], *last = s->writtenCount ? &s->written[s->writtenCount - 1] : NULL;
    if (!last || span.low >= last->high) {
      s->written[s->writtenCount++] = span;
      continue;
    }
    FuseStatus *status = resolve(s, span, last->buffer);
    if (status) return status;
    if (span.high > last->high) last->high = span.high;
  }
  return NULL;
}

static FuseStatus *separateRead(Spans *s, Span span) {
  int first = 0;
  for (int end = s->writtenCount; first < end;) {
    int middle = (first + end) / 2;
    if (s->written[middle].high <= span.low) first = middle + 1;
    else end = middle;
  }
  FuseStatus *status = NULL;
  for (; !status && span.low != span.high && first < s->writtenCount && s->written[first].low < span.high;
       first++)
    status = resolve(s, span, s->written[first].buffer);
  return status;
}

static size_t shadowBytes(Span span) {
  return (span.high - span.low + SHADOW_ALIGNMENT - 1) / SHADOW_ALIGNMENT * SHADOW_ALIGNMENT;
}

/// Copies each element to the same place after another first one.
static void copyElements(const FuseLayout *layout, int dim, char *target, const char *source) {
  int64_t bytes = fuseDTypeToDLPack(layout->dtype).bits / 8;
  if (dim == layout->rank || (dim == layout->rank - 1 && layout->strides[dim] == 1)) {
    memcpy(target, source, (size_t)(bytes * (dim == layout->rank ? 1 : layout->sizes[dim])));
    return;
  }
  for (int64_t i = 0; i < layout->sizes[dim]; i++)
    copyElements(layout, dim + 1, target + i * layout->strides[dim] * bytes,
                 source + i * layout->strides[dim] * bytes);
}

static FuseStatus *makeShadows(const Spans *s) {
  Frame *frame = s->frame;
  size_t total = 0;
  for (int i = 0; i < s->shadowedCount; i++)
    if (__builtin_add_overflow(total, shadowBytes(s->shadowed[i]), &total)) return statusOutOfMemory();
  if (!spaceReserve(&frame->context->shadows, total, frame->program)) return statusOutOfMemory();
  char *next = frame->context->shadows.bytes;
  for (int i = 0; i < s->shadowedCount; i++) {
    Span span = s->shadowed[i];
    FuseLayout layout = layoutOf(&frame->program->buffers[span.buffer], frame->sizes);
    char *shadow = next + ((uintptr_t)frame->addresses[span.buffer] - span.low);
    copyElements(&layout, 0, shadow, frame->addresses[span.buffer]);
    frame->addresses[span.buffer] = shadow;
    next += shadowBytes(span);
  }
  frame->hasShadows = true;
  return NULL;
}

FuseStatus *separateTensors(Frame *frame) {
  const RunProgram *program = frame->program;
  int tensors = program->inputCount + program->outputCount;
  // No kernel is running, so the scratch space is free.
  if (!spaceReserve(&frame->context->scratch, (1 + 2 * (size_t)tensors) * sizeof(Span), program))
    return statusOutOfMemory();
  Span *space = (Span *)frame->context->scratch.bytes;
  Spans s = {frame, space, 0, space + tensors, 0};
  FuseStatus *status = separateWritten(&s, tensors);
  for (int i = 0; !status && i < program->inputCount; i++)
    if (!program->buffers[i].isWritten && !isWeight(&program->buffers[i]))
      status = separateRead(&s, spanOf(frame, i));
  return status || !s.shadowedCount ? status : makeShadows(&s);
}

void storeShadows(const Frame *frame, const DLTensor *inputs) {
  for (int i = 0; frame->hasShadows && i < frame->program->inputCount; i++) {
    const RunBuffer *buffer = &frame->program->buffers[i];
    if (!buffer->isWritten || frame->addresses[i] == dataOf(&inputs[i])) continue;
    FuseLayout layout = layoutOf(buffer, frame->sizes);
    copyElements(&layout, 0, dataOf(&inputs[i]), frame->addresses[i]);
  }
}
