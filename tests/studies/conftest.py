import pytest

from dualgap import Client


@pytest.fixture
def client(service):
    with Client(service.url) as client:
        yield client
