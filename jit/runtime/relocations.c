#include "jit/runtime/relocations.h"

#include <string.h>

static bool fits(int64_t value, int bits) { return value >> (bits - 1) == value >> 63; }

static bool storeAddress(char *place, uintptr_t address) {
  memcpy(place, &address, sizeof address);
  return true;
}

static bool storeDistance(char *place, uintptr_t target) {
  int64_t distance = (int64_t)(target - (uintptr_t)place);
  memcpy(place, &(int32_t){(int32_t)distance}, sizeof(int32_t));
  return fits(distance, 32);
}

#ifdef __x86_64__

Stub stubFor(uintptr_t address) {
  return (Stub){{0x000225FF, 0xCCCC0000}, address}; // jmp *2(%rip)
}

int relocationBytes(uint32_t type) { return type == R_X86_64_64 ? 8 : 4; }

bool relocate(char *place, uint32_t type, const Stub *symbol, bool isExternal, int64_t addend) {
  uintptr_t offset = (uintptr_t)addend, target = symbol->address + offset;
  switch (type) {
  case R_X86_64_64: return storeAddress(place, target);
  case R_X86_64_PC32: return storeDistance(place, target);
  case R_X86_64_PLT32: return storeDistance(place, isExternal ? (uintptr_t)symbol + offset : target);
  case R_X86_64_GOTPCREL:
  case R_X86_64_GOTPCRELX:
  case R_X86_64_REX_GOTPCRELX: return storeDistance(place, (uintptr_t)&symbol->address + offset);
  default: return false;
  }
}

#else

Stub stubFor(uintptr_t address) {
  return (Stub){{0x58000050, 0xD61F0200}, address}; // ldr x16, .+8; br x16
}

int relocationBytes(uint32_t type) { return type == R_AARCH64_ABS64 ? 8 : 4; }

/// Puts the low `bits` of `value` in an instruction.
static void setField(char *place, int shift, int bits, uint64_t value) {
  uint32_t instruction, mask = ((1U << bits) - 1) << shift;
  memcpy(&instruction, place, sizeof instruction);
  instruction = (instruction & ~mask) | ((uint32_t)value << shift & mask);
  memcpy(place, &instruction, sizeof instruction);
}

static bool storeBranch(char *place, uintptr_t target) {
  int64_t instructions = (int64_t)(target - (uintptr_t)place) / 4;
  setField(place, 0, 26, (uint64_t)instructions);
  return fits(instructions, 26);
}

static bool storePage(char *place, uintptr_t target) {
  int64_t pages = (int64_t)((target >> 12) - ((uintptr_t)place >> 12));
  setField(place, 29, 2, (uint64_t)pages);
  setField(place, 5, 19, (uint64_t)pages >> 2);
  return fits(pages, 21);
}

/// Loads and stores count in their own size.
static bool storeOffsetInPage(char *place, uintptr_t target, unsigned unit) {
  setField(place, 10, 12, target % 4096 / unit);
  return target % unit == 0;
}

bool relocate(char *place, uint32_t type, const Stub *symbol, bool isExternal, int64_t addend) {
  uintptr_t target = symbol->address + (uintptr_t)addend;
  switch (type) {
  case R_AARCH64_ABS64: return storeAddress(place, target);
  case R_AARCH64_PREL32: return storeDistance(place, target);
  case R_AARCH64_CALL26:
  case R_AARCH64_JUMP26: return storeBranch(place, isExternal ? (uintptr_t)symbol : target);
  case R_AARCH64_ADR_PREL_PG_HI21: return storePage(place, target);
  case R_AARCH64_ADD_ABS_LO12_NC:
  case R_AARCH64_LDST8_ABS_LO12_NC: return storeOffsetInPage(place, target, 1);
  case R_AARCH64_LDST16_ABS_LO12_NC: return storeOffsetInPage(place, target, 2);
  case R_AARCH64_LDST32_ABS_LO12_NC: return storeOffsetInPage(place, target, 4);
  case R_AARCH64_LDST64_ABS_LO12_NC: return storeOffsetInPage(place, target, 8);
  case R_AARCH64_LDST128_ABS_LO12_NC: return storeOffsetInPage(place, target, 16);
  case R_AARCH64_ADR_GOT_PAGE: return storePage(place, (uintptr_t)&symbol->address);
  case R_AARCH64_LD64_GOT_LO12_NC: return storeOffsetInPage(place, (uintptr_t)&symbol->address, 8);
  default: return false;
  }
}

#endif
