import pytest

from tests.support.browser import launched, opened


@pytest.fixture(scope="module")
def browser():
    with launched() as running:
        yield running


@pytest.fixture
def page_of(browser, tmp_path):
    return lambda name, *more, **device: opened(browser, tmp_path / name, *more, **device)
