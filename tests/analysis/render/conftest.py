import pytest

from tests.support.browser import chromium, opened


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page_of(browser, tmp_path):
    return lambda name, *more, **device: opened(browser, tmp_path / name, *more, **device)
