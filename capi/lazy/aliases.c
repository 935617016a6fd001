// Buffers that share memory, such as two imports of one array.
//
// A graph takes each buffer for a separate tensor. So no write to such memory stays pending: its value is
// computed with all that came before it, and then it runs alone.
#include "capi/lazy/lazy.h"

#include "dialect/support/dtypes.h"

typedef struct {
  uintptr_t start, end;
} Addresses;

static Addresses addressesOf(const Buffer *buffer) {
  const FuseLayout *layout = &buffer->layout;
  uintptr_t bytes = (uintptr_t)dtypeBytes(layout->dtype);
  Addresses own = {(uintptr_t)buffer->data, (uintptr_t)buffer->data + bytes};
  for (int i = 0; i < layout->rank; i++) {
    if (!layout->sizes[i]) return (Addresses){0};
    uintptr_t reach = (uintptr_t)(layout->sizes[i] - 1) * (uintptr_t)layout->strides[i] * bytes;
    *(layout->strides[i] < 0 ? &own.start : &own.end) += reach;
  }
  return own;
}

/// Marks both if their addresses meet.
static bool meets(Buffer *buffer, Addresses own, Buffer *other) {
  if (other == buffer || !isShared(other)) return false;
  Addresses others = addressesOf(other);
  if (own.start >= others.end || others.start >= own.end) return false;
  buffer->mayHaveAlias = other->mayHaveAlias = true;
  return true;
}

bool markAliases(FuseLazy *lazy, Buffer *buffer) {
  Addresses own = addressesOf(buffer);
  bool awaitsWrite = false;
  Storage *storage;
  buffer->mayHaveAlias = false;
  TAILQ_FOREACH(storage, &lazy->resting, link) meets(buffer, own, storage->buffer);
  // A storage that the trace uses has its shared buffer in a node, which may outlive it.
  EACH(node, lazy->trace.sharing)
    if (meets(buffer, own, (*node)->buffer) && (*node)->kind == NODE_WRITE) awaitsWrite = true;
  return awaitsWrite;
}

bool hasAlias(const FuseTensor *tensor) {
  Buffer *buffer = tensor->storage->buffer;
  if (!isShared(buffer) || !buffer->mayHaveAlias) return false;
  markAliases(tensor->lazy, buffer); // The other may have been released since.
  return buffer->mayHaveAlias;
}
