"""The exceptions of translating, compiling and running. The extensions raise the first four."""


class GraphError(RuntimeError):
    """The compiler refused a graph."""


class OutOfRangeError(IndexError, RuntimeError):
    """An index was out of range. Eager PyTorch raises either base, depending on the op."""


class DivisionError(ZeroDivisionError, RuntimeError):
    """An integer was divided by zero. Eager raises one base for a number, and the other for a tensor."""


class CheckError(AssertionError, RuntimeError):
    """A check failed. Eager raises one base for `assert`, and the other for `torch._check`."""


class UnsupportedError(Exception):
    """A node cannot be compiled, so it becomes a call-out. The message is the reason."""


class FallbackError(RuntimeError):
    """An op would run in PyTorch, but the option `fallback` is False."""


class NeedsEagerError(RuntimeError):
    """The compiled graph does not describe this call, which must run in PyTorch. The message is the reason."""
