// Whether this CPU can run exported code. The C library knows, and also whether the system saves the
// registers.
#include "jit/runtime/format.h"

#include <string.h>

#ifdef __x86_64__
#include <sys/platform/x86.h>
#define FEATURE(name, glibcName) {name, x86_cpu_##glibcName}
#else
#define FEATURE(name, glibcName) {name, 0}
#define x86_cpu_active(index) false
#endif

/// The newest first, so that a message names the one that says most.
static const struct {
  const char *name;
  unsigned index;
} FEATURES[] = {
    FEATURE("avx512fp16", AVX512_FP16),
    FEATURE("avx512bf16", AVX512_BF16),
    FEATURE("avx512vnni", AVX512_VNNI),
    FEATURE("avx512bitalg", AVX512_BITALG),
    FEATURE("avx512vpopcntdq", AVX512_VPOPCNTDQ),
    FEATURE("avx512vbmi2", AVX512_VBMI2),
    FEATURE("avx512vbmi", AVX512_VBMI),
    FEATURE("avx512ifma", AVX512_IFMA),
    FEATURE("avx512vl", AVX512VL),
    FEATURE("avx512bw", AVX512BW),
    FEATURE("avx512dq", AVX512DQ),
    FEATURE("avx512cd", AVX512CD),
    FEATURE("avx512f", AVX512F),
    FEATURE("gfni", GFNI),
    FEATURE("avx2", AVX2),
    FEATURE("fma", FMA),
    FEATURE("f16c", F16C),
    FEATURE("bmi2", BMI2),
    FEATURE("bmi", BMI1),
    FEATURE("lzcnt", LZCNT),
    FEATURE("movbe", MOVBE),
    FEATURE("avx", AVX),
    FEATURE("popcnt", POPCNT),
    FEATURE("sse4.2", SSE4_2),
    FEATURE("sse4.1", SSE4_1),
    FEATURE("ssse3", SSSE3),
    FEATURE("sse3", SSE3),
};
enum { FEATURE_COUNT = sizeof FEATURES / sizeof *FEATURES };

static size_t featureNamed(const char *name, size_t length) {
  size_t i = 0;
  while (i < FEATURE_COUNT &&
         (strlen(FEATURES[i].name) != length || memcmp(FEATURES[i].name, name, length) != 0))
    i++;
  return i;
}

bool isCheckedFeature(const char *name, size_t length) { return featureNamed(name, length) < FEATURE_COUNT; }

FuseStatus *checkFeatures(const char *cpu, const char *features) {
  size_t missing = FEATURE_COUNT;
  for (size_t length; *features; features += length + (features[length] == ',')) {
    length = strcspn(features, ",");
    size_t feature = featureNamed(features, length);
    if (feature >= FEATURE_COUNT)
      return statusFormat(FUSE_ERROR_ARGUMENT,
                          "the code needs the CPU feature %.*s, which only a later runtime can check",
                          (int)length, features);
    if (feature < missing && !x86_cpu_active(FEATURES[feature].index)) missing = feature;
  }
  if (missing == FEATURE_COUNT) return NULL;
  return statusFormat(
      FUSE_ERROR_ARGUMENT,
      "the code was exported for the CPU '%s', and this one lacks %s; export it for an older CPU", cpu,
      FEATURES[missing].name);
}
