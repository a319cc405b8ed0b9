import pytest
from hypothesis import settings

from app.vision.core.cpu import tune_process
from app.vision.core.kernel import KERNELS, signature

settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")
tune_process()


@pytest.fixture(autouse=True, scope="session")
def kernels_are_called_as_annotated():
    """Any other types, such as a strided view or an int for a float, would compile during a user's request."""
    yield
    surprises = [
        f"{kernel.__name__}{used}" for kernel in KERNELS for used in kernel.signatures if used != signature(kernel)
    ]
    assert not surprises


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """One running service for the whole session, so give each model a name of its own."""
    from tests.support import serving

    with serving(tmp_path_factory.mktemp("data")) as api:
        yield api
