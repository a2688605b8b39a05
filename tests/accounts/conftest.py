import pytest

from tests.support.team import forget_failed_sign_ins


@pytest.fixture
def unthrottled(db):
    forget_failed_sign_ins()
    yield
    forget_failed_sign_ins()
