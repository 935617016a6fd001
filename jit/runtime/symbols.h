// Where the functions that generated code calls are in this process.
#pragma once

/// Finds the runtime's own, and those of the libraries that it links: Sleef, libm, libgcc. Null for others.
void *findSymbol(const char *name);
