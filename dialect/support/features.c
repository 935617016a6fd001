// The C library knows what this CPU has, and also whether the system saves the registers.
#include "dialect/support/features.h"

#include <string.h>

enum { NOT_HERE = -1 };

#ifdef __x86_64__
#include <sys/platform/x86.h>
#define FEATURE(name, glibcName) {name, x86_cpu_##glibcName}
#define ARM_FEATURE(name, word, bit) {name, NOT_HERE}
#define IS_ACTIVE(index) ((index) >= 0 && x86_cpu_active((unsigned)(index)))
#else
#include <sys/auxv.h>
#define FEATURE(name, glibcName) {name, NOT_HERE}
#define ARM_FEATURE(name, word, bit) {name, 64 * (word) + __builtin_ctzl(bit)}
#define IS_ACTIVE(index) ((index) >= 0 && getauxval((unsigned)(index) / 64) >> (index) % 64 & 1)
#endif

/// The newest first, so that a message names the one that says most.
static const struct {
  const char *name;
  int index;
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
    FEATURE("avxvnni", AVX_VNNI),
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
    FEATURE("prfchw", PREFETCHW),
    // What every x86-64 has.
    FEATURE("sse2", SSE2),
    FEATURE("sse", SSE2),
    FEATURE("64bit", SSE2),
    FEATURE("cmov", SSE2),
    FEATURE("cx8", SSE2),
    FEATURE("fxsr", SSE2),
    FEATURE("mmx", SSE2),
    FEATURE("x87", SSE2),
    ARM_FEATURE("i8mm", AT_HWCAP2, HWCAP2_I8MM),
    ARM_FEATURE("dotprod", AT_HWCAP, HWCAP_ASIMDDP),
    ARM_FEATURE("neon", AT_HWCAP, HWCAP_ASIMD),
};
enum { FEATURE_COUNT = sizeof FEATURES / sizeof *FEATURES };

static size_t featureNamed(const char *name, size_t length) {
  size_t i = 0;
  while (i < FEATURE_COUNT &&
         (strlen(FEATURES[i].name) != length || memcmp(FEATURES[i].name, name, length) != 0))
    i++;
  return i;
}

bool isKnownFeature(const char *name, size_t length) { return featureNamed(name, length) < FEATURE_COUNT; }

bool hostHasFeature(const char *name, size_t length) {
  size_t feature = featureNamed(name, length);
  return feature < FEATURE_COUNT && IS_ACTIVE(FEATURES[feature].index);
}

const char *missingFeature(const char *features) {
  size_t missing = FEATURE_COUNT;
  for (size_t length; *features; features += length + (features[length] == ',')) {
    features += *features == '+';
    length = strcspn(features, ",");
    size_t feature = featureNamed(features, length);
    if (feature < missing && !IS_ACTIVE(FEATURES[feature].index)) missing = feature;
  }
  return missing < FEATURE_COUNT ? FEATURES[missing].name : NULL;
}
