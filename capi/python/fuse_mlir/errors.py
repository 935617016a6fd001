"""The exceptions of translation. Those of compiling and running come from the extension."""


class UnsupportedError(Exception):
    """A node cannot be compiled, so it becomes a call-out. The message is the reason."""


class FallbackError(RuntimeError):
    """An op would run in PyTorch, but the option `fallback` is False."""


class NeedsEagerError(RuntimeError):
    """The compiled graph does not describe this call, which must run in PyTorch. The message is the reason."""
