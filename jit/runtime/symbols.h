// The names by which generated code calls the runtime. runtime.h describes the functions.
#pragma once

#define RUNTIME_STEP "fuseRuntimeStep"
#define RUNTIME_FAIL "fuseRuntimeFail"
#define RUNTIME_ABANDON "fuseRuntimeAbandon"
