// The names by which generated code calls the runtime. runtime.h describes the functions.
#pragma once

#define RUNTIME_STEPS "fuseRuntimeSteps"
#define RUNTIME_TEST "fuseRuntimeTest"
#define RUNTIME_RELEASE "fuseRuntimeRelease"
#define RUNTIME_FAIL "fuseRuntimeFail"
#define RUNTIME_ABANDON "fuseRuntimeAbandon"
#define RUNTIME_SORT "fuseRuntimeSort"
