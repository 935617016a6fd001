import logging

import pytest
import torch

import fuse_mlir

# pytest listens to loggers that do not propagate, and PyTorch formats a trace of each compilation for any listener.
logging.getLogger("torch.__trace").propagate = True


def pytest_addoption(parser):
    parser.addoption("--programs", default="0:20", help="the seeds of the random programs, as START:STOP")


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
    fuse_mlir.reset_counters()


@pytest.fixture
def kernels(caplog):
    """A function that lists the origins of each kernel compiled so far."""
    caplog.set_level(logging.INFO, logger="fuse_mlir")
    return lambda: [record.origins for record in caplog.records if hasattr(record, "origins")]
