// How a lowered module tells the JIT what it holds.
//
// The module's `fuse.interface` is a dictionary from each function's original name to:
//   run, evaluate   The function that runs the steps, and the one that fills the table of sizes.
//   signature       As in function.h. Inputs and outputs are the first buffers.
//   sizes           The table: first the symbols, then each other size that is not constant.
//   arena_bytes, requirements   As in buffers.h.
//   buffers         Each has a `type`, and may have an `offset` in the arena, an offset among what is `kept`,
//                   or the name of a `global`.
//   steps           The attributes of each launch and call-out, with its `origin`, and with the numbers of
//                   its `operands` and its `results`. Those in branches and loops are among them.
//   kept_bytes      As in buffers.h, if any.
//   frozen          The inputs that are frozen.
//   writes          The inputs that a run writes, if any.
#pragma once

#define INTERFACE_ATTRIBUTE "fuse.interface"
