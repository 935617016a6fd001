// What a loader must know of this machine's instructions. Only the relocations that LLVM makes for
// position-independent code in the small model are here.
#pragma once

#include <elf.h>
#include <stdbool.h>

#ifdef __x86_64__
enum { HOST_MACHINE = EM_X86_64 };
#else
enum { HOST_MACHINE = EM_AARCH64 };
#endif

/// A symbol's address, and code that jumps there. Libraries may be too far away for a call to reach.
typedef struct {
  uint32_t code[2];
  uintptr_t address;
} Stub;

Stub stubFor(uintptr_t address);
/// The bytes that it changes.
int relocationBytes(uint32_t type);
/// False if the type is not known, or the symbol is out of its reach.
bool relocate(char *place, uint32_t type, const Stub *symbol, bool isExternal, int64_t addend);
