import logging
from fnmatch import fnmatch

import pytest
import torch

import fuse_mlir

# pytest listens to loggers that do not propagate, and PyTorch formats a trace of each compilation for any listener.
logging.getLogger("torch.__trace").propagate = True


def pytest_addoption(parser):
    parser.addoption("--programs", default="0:20", help="the seeds of the random programs, as START:STOP")


def pytest_configure(config):
    config.addinivalue_line(
        "markers",
        "falls_back(*patterns): the ops that may run in PyTorch, as the counters name them; "
        "'dynamo' stands for a graph break or a frame that Dynamo gave up",
    )


def pytest_generate_tests(metafunc):
    if "program_seed" in metafunc.fixturenames:
        start, stop = map(int, metafunc.config.getoption("programs").split(":"))
        metafunc.parametrize("program_seed", range(start, stop))


@pytest.fixture(scope="session", autouse=True)
def _private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FUSE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def _fresh_state():
    torch.manual_seed(0)
    torch.compiler.reset()
    torch._dynamo.utils.counters.clear()
    fuse_mlir.reset_counters()


def _left_to_pytorch():
    totals, dynamos = fuse_mlir.counters(), torch._dynamo.utils.counters
    return {
        *totals.fallbacks,
        *totals.calls,
        *(["dynamo"] if dynamos["graph_break"] or dynamos["unimplemented"] else []),
    }


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """What runs in PyTorch agrees with eager whatever the compiler does, so a test must say that it expects that."""
    left, reset = set(), fuse_mlir.reset_counters

    def note_and_reset():
        left.update(_left_to_pytorch())
        reset()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fuse_mlir, "reset_counters", note_and_reset)
        result = yield
    expected = [pattern for marker in item.iter_markers("falls_back") for pattern in marker.args]
    unexpected = [op for op in left | _left_to_pytorch() if not any(fnmatch(op, pattern) for pattern in expected)]
    if unexpected:
        pytest.fail(f"no `falls_back` marker names what ran in PyTorch: {sorted(unexpected)}", pytrace=False)
    return result


@pytest.fixture
def kernels(caplog):
    """A function that lists the origins of each kernel compiled so far."""
    caplog.set_level(logging.INFO, logger="fuse_mlir")
    return lambda: [record.origins for record in caplog.records if hasattr(record, "origins")]
