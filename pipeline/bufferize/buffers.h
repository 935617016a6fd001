// A function on buffers: its arguments are the inputs and then the outputs, all with the dialect's types.
#pragma once

/// Comes before its name, so that no name of the user's can clash with a function that kernels call.
#define RUN_PREFIX "fuse.run."
/// The facts about sizes that a call checks first: dictionaries of `value`, `is_equality`, `code`,
/// `message` and `origin`.
#define REQUIREMENTS_ATTRIBUTE "fuse.requirements"
/// The bytes that the planned buffers take.
#define ARENA_ATTRIBUTE "fuse.arena_bytes"
/// On a module: its kernels' functions are named after their origins.
#define DEBUG_ATTRIBUTE "fuse.debug"

/// Buffers start on a cache line.
enum { BUFFER_ALIGNMENT = 64 };
