import pytest

from support.certificates import eager_fast_paths


@pytest.fixture
def eager():
    with eager_fast_paths():
        yield
