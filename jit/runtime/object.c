// An object from before format 3 has no checksum, so every offset in one is checked.
#include "jit/runtime/object.h"

#include "jit/runtime/format.h"
#include "jit/runtime/relocations.h"
#include "jit/runtime/symbols.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/// The parts of an image, each on pages of its own.
enum { CODE, CONSTANTS, VARIABLES, PART_COUNT };

typedef struct {
  const Text *file;
  const char *path;
  Image *image;
  const Elf64_Shdr *sections;
  Elf64_Shdr symbolTable, names;
  size_t sectionCount, symbolCount;
  size_t *offsets; ///< In the image, of each section that is loaded.
  size_t starts[PART_COUNT + 1];
  Stub *stubs; ///< One for each symbol. They start the code.
} Object;

static FuseStatus *refuse(const Object *o, const char *reason) {
  return statusFormat(FUSE_ERROR_FILE, "%s: %s", o->path, reason);
}

static FuseStatus *damaged(const Object *o) { return refuse(o, "the object is damaged"); }

static bool isWithin(uint64_t offset, uint64_t length, uint64_t total) {
  return offset <= total && length <= total - offset;
}

static bool breaksSeal(const Text *file) {
  Seal seal;
  size_t length = file->length - sizeof seal;
  memcpy(&seal, file->bytes + length, sizeof seal);
  return memcmp(seal.magic, SEAL_MAGIC, sizeof seal.magic) == 0 &&
         (length % WEIGHT_ALIGNMENT || blockChecksum(file->bytes, length) != seal.checksum);
}

static bool isSound(const Object *o, const Elf64_Shdr *section) {
  bool isTable = section->sh_type == SHT_SYMTAB || section->sh_type == SHT_RELA;
  if (isTable && (section->sh_offset % sizeof(uint64_t) || section->sh_link >= o->sectionCount)) return false;
  if (section->sh_type == SHT_RELA && section->sh_info >= o->sectionCount) return false;
  if (section->sh_addralign > (uint64_t)sysconf(_SC_PAGESIZE)) return false;
  return section->sh_type == SHT_NOBITS ? section->sh_size <= INT32_MAX
                                        : isWithin(section->sh_offset, section->sh_size, o->file->length);
}

static FuseStatus *readSections(Object *o) {
  const Elf64_Ehdr *header = (const Elf64_Ehdr *)o->file->bytes;
  if (o->file->length < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
    return refuse(o, "this is not an exported object");
  if (breaksSeal(o->file)) return damaged(o);
  if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_type != ET_REL)
    return refuse(o, "this is not an exported object");
  if (header->e_machine != HOST_MACHINE)
    return statusFormat(FUSE_ERROR_ARGUMENT,
                        "%s: the code was exported for another architecture; export it for this CPU",
                        o->path);
  o->sectionCount = header->e_shnum;
  if (header->e_shoff % sizeof(uint64_t) ||
      !isWithin(header->e_shoff, o->sectionCount * sizeof *o->sections, o->file->length))
    return damaged(o);
  o->sections = (const Elf64_Shdr *)(o->file->bytes + header->e_shoff);
  for (const Elf64_Shdr *section = o->sections; section < o->sections + o->sectionCount; section++) {
    if (!isSound(o, section)) return damaged(o);
    if (section->sh_type == SHT_SYMTAB) o->symbolTable = *section;
  }
  if (!o->symbolTable.sh_size) return damaged(o);
  o->names = o->sections[o->symbolTable.sh_link];
  if (o->names.sh_type != SHT_STRTAB) return damaged(o);
  o->symbolCount = o->symbolTable.sh_size / sizeof(Elf64_Sym);
  return NULL;
}

/// -1 if it is not loaded.
static int partOf(const Elf64_Shdr *section) {
  if (!(section->sh_flags & SHF_ALLOC)) return -1;
  return section->sh_flags & SHF_EXECINSTR ? CODE : section->sh_flags & SHF_WRITE ? VARIABLES : CONSTANTS;
}

static size_t roundUp(size_t bytes, size_t unit) { return unit ? (bytes + unit - 1) / unit * unit : bytes; }

static FuseStatus *copySections(Object *o) {
  size_t end = o->symbolCount * sizeof(Stub);
  o->offsets = NEW(o->file->arena, size_t, o->sectionCount);
  for (int part = 0; part < PART_COUNT; part++) {
    for (size_t i = 0; i < o->sectionCount; i++) {
      if (partOf(&o->sections[i]) != part) continue;
      o->offsets[i] = roundUp(end, o->sections[i].sh_addralign);
      end = o->offsets[i] + o->sections[i].sh_size;
    }
    o->starts[part + 1] = end = roundUp(end, (size_t)sysconf(_SC_PAGESIZE));
  }
  char *bytes = mmap(NULL, end, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (bytes == MAP_FAILED) return end ? statusOutOfMemory() : damaged(o);
  *o->image = (Image){bytes, end, NULL};
  o->stubs = (Stub *)bytes;
  for (size_t i = 0; i < o->sectionCount; i++)
    if (partOf(&o->sections[i]) >= 0 && o->sections[i].sh_type != SHT_NOBITS)
      memcpy(bytes + o->offsets[i], o->file->bytes + o->sections[i].sh_offset, o->sections[i].sh_size);
  return NULL;
}

static const Elf64_Sym *symbolAt(const Object *o, size_t number) {
  return (const Elf64_Sym *)(o->file->bytes + o->symbolTable.sh_offset) + number;
}

static FuseStatus *findExternal(const Object *o, const Elf64_Sym *symbol, const void **address) {
  const Elf64_Shdr *names = &o->names;
  if (symbol->st_name >= names->sh_size) return damaged(o);
  const char *name = o->file->bytes + names->sh_offset + symbol->st_name;
  if (!memchr(name, 0, names->sh_size - symbol->st_name)) return damaged(o);
  if ((*address = findSymbol(name))) return NULL;
  return statusFormat(FUSE_ERROR_FILE,
                      "%s: the code calls %s, which this runtime, of version " FUSE_VERSION
                      ", does not have; it may be from a later one",
                      o->path, name);
}

static FuseStatus *placeSymbols(Object *o) {
  int globals = 0;
  for (size_t i = 1; i < o->symbolCount; i++) {
    const Elf64_Sym *symbol = symbolAt(o, i);
    const Elf64_Shdr *section = symbol->st_shndx < o->sectionCount ? &o->sections[symbol->st_shndx] : NULL;
    const void *address = NULL;
    if (symbol->st_shndx == SHN_UNDEF) {
      FuseStatus *status = findExternal(o, symbol, &address);
      if (status) return status;
    } else if (section && partOf(section) >= 0) {
      if (!isWithin(symbol->st_value, symbol->st_size, section->sh_size)) return damaged(o);
      address = o->image->bytes + o->offsets[symbol->st_shndx] + symbol->st_value;
      bool isGlobal = ELF64_ST_BIND(symbol->st_info) == STB_GLOBAL;
      globals += isGlobal;
      if (isGlobal && symbol->st_size >= sizeof(FuseExported)) o->image->exported = address;
    }
    o->stubs[i] = stubFor((uintptr_t)address);
  }
  return globals == 1 && o->image->exported ? NULL : refuse(o, "this is not an exported object");
}

static FuseStatus *applyRelocations(const Object *o, const Elf64_Shdr *table) {
  const Elf64_Shdr *section = &o->sections[table->sh_info];
  const Elf64_Rela *entries = (const Elf64_Rela *)(o->file->bytes + table->sh_offset);
  for (size_t i = 0; partOf(section) >= 0 && i < table->sh_size / sizeof *entries; i++) {
    size_t symbol = ELF64_R_SYM(entries[i].r_info);
    uint32_t type = ELF64_R_TYPE(entries[i].r_info);
    if (symbol >= o->symbolCount || !o->stubs[symbol].address ||
        !isWithin(entries[i].r_offset, (uint64_t)relocationBytes(type), section->sh_size))
      return damaged(o);
    if (!relocate(o->image->bytes + o->offsets[table->sh_info] + entries[i].r_offset, type, &o->stubs[symbol],
                  symbolAt(o, symbol)->st_shndx == SHN_UNDEF, entries[i].r_addend))
      return statusFormat(FUSE_ERROR_FILE, "%s: a relocation of type %u cannot be applied", o->path, type);
  }
  return NULL;
}

static FuseStatus *protect(const Object *o) {
  char *code = o->image->bytes, *constants = code + o->starts[CONSTANTS];
  __builtin___clear_cache(code, constants);
  if (!mprotect(code, o->starts[CONSTANTS], PROT_READ | PROT_EXEC) &&
      !mprotect(constants, o->starts[VARIABLES] - o->starts[CONSTANTS], PROT_READ))
    return NULL;
  return statusFormat(FUSE_ERROR_MEMORY, "%s: cannot make the code executable: %s; link the object instead",
                      o->path, strerror(errno));
}

FuseStatus *mapObject(const Text *file, const char *path, Image *image) {
  Object o = {file, path, .image = image};
  FuseStatus *status = readSections(&o);
  if (!status) status = copySections(&o);
  if (!status) status = placeSymbols(&o);
  for (size_t i = 0; !status && i < o.sectionCount; i++)
    if (o.sections[i].sh_type == SHT_RELA) status = applyRelocations(&o, &o.sections[i]);
  return status ? status : protect(&o);
}
