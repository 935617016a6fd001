// Copies of parts of the frozen inputs, by which a call notices that they have changed.
//
// A call reads all of a weight's packed copy, so a sample for each SAMPLE_SPACING bytes, which costs one miss
// of the caches, is a small part of its time.
#include "jit/runtime/openmp.h"
#include "jit/runtime/runtime.h"

#include <string.h>

enum { WHOLE_BYTES = 4096, SAMPLE_BYTES = 64, LEAST_SAMPLES = 16, SAMPLE_SPACING = 128 << 10 };
/// So many bytes of samples take some tens of microseconds, and threads share them.
enum { SHARED_BYTES = 64 << 10 };

typedef struct {
  const char *start;
  size_t span;          ///< Of the tensor.
  size_t count, length; ///< Of the samples.
} Sampling;

static Sampling samplingOf(const Frame *frame, int position) {
  int input = frame->program->packed.items[position];
  Extent extent = byteExtentOf(&frame->program->buffers[input], frame->sizes);
  size_t span = (size_t)(extent.high - extent.low);
  if (!span) return (Sampling){0};
  const char *start = (const char *)frame->addresses[input] + extent.low;
  if (span <= WHOLE_BYTES) return (Sampling){start, span, 1, span};
  return (Sampling){start, span, LEAST_SAMPLES + span / SAMPLE_SPACING, SAMPLE_BYTES};
}

/// The first and the last are at the ends. The others have a stretch each, and places in it that differ by
/// the golden ratio, so that they do not all fall in one column.
static const char *sampleAt(const Sampling *s, size_t number) {
  if (number + 1 == s->count) return s->start + s->span - s->length;
  size_t stretch = s->span / s->count, phase = number * 40503 % 65536;
  return s->start + (number * stretch + (stretch - s->length) * phase / 65536) / s->length * s->length;
}

size_t sampleBytes(const Frame *frame) {
  size_t total = 0;
  for (int i = 0; i < frame->program->packed.count; i++) {
    Sampling s = samplingOf(frame, i);
    total += s.count * s.length;
  }
  return total;
}

void takeSamples(const Frame *frame, char *samples) {
  for (int i = 0; i < frame->program->packed.count; i++) {
    Sampling s = samplingOf(frame, i);
    for (size_t j = 0; j < s.count; j++, samples += s.length) memcpy(samples, sampleAt(&s, j), s.length);
  }
}

static bool matchesTensor(const Sampling *s, const char *samples) {
  for (size_t j = 0; j < s->count; j++) __builtin_prefetch(sampleAt(s, j));
  for (size_t j = 0; j < s->count; j++, samples += s->length)
    if (memcmp(samples, sampleAt(s, j), s->length) != 0) return false;
  return true;
}

/// Compares the samples of the tensors whose copies start from `first` to before `end`.
static bool matchesPart(const Frame *frame, const char *samples, const char *first, const char *end) {
  for (int i = 0; i < frame->program->packed.count && samples < end; i++) {
    Sampling s = samplingOf(frame, i);
    if (samples >= first && !matchesTensor(&s, samples)) return false;
    samples += s.count * s.length;
  }
  return true;
}

bool matchesSamples(Frame *frame, const char *samples, size_t bytes) {
  int threads = bytes >= SHARED_BYTES && !frame->options.observeShare ? currentTeam(frame) : 1;
  if (threads == 1) return matchesPart(frame, samples, samples, samples + bytes);
  atomic_bool matches = true;
#pragma omp parallel num_threads(threads)
  {
    size_t member = (size_t)omp_get_thread_num(), team = (size_t)omp_get_num_threads();
    if (!matchesPart(frame, samples, samples + bytes * member / team, samples + bytes * (member + 1) / team))
      matches = false;
  }
  return matches;
}
