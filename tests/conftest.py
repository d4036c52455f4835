"""Running services for every test. See `tests.harness.Service` for what one offers."""

import pytest

from tests import harness


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the repository."""
    folder = harness.ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="session")
def postgres():
    server = harness.required(harness.Postgres)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def launch(request, tmp_path_factory):
    """`launch(mode, **settings)` starts a service, which lasts until it is stopped or the
    session ends. In the mode `celery` it has a `redis` and a PostgreSQL database of its own."""
    running = []

    def launch(mode="embedded", **settings):
        folder, redis = tmp_path_factory.mktemp(mode), None
        if mode == "celery":
            if "database_url" not in settings:
                settings["database_url"] = request.getfixturevalue("postgres").new_database()
            redis = harness.required(lambda: harness.Redis(folder))
            running.append(redis)
            settings["broker_url"] = redis.url
        service = harness.Service(folder, **settings)
        service.mode, service.redis = mode, redis
        running.append(service)
        return service

    yield launch
    for program in reversed(running):
        program.stop()


@pytest.fixture
def start_service(launch):
    """Like `launch`, for one test."""
    services = []

    def start(mode="embedded", **settings):
        services.append(launch(mode, **settings))
        return services[-1]

    yield start
    for service in services:
        service.stop()


@pytest.fixture(scope="session")
def service(launch):
    """`dualgap serve` alone, with default settings. It is shared: break nothing in it."""
    return launch("embedded")


@pytest.fixture(scope="session")
def celery_service(launch):
    """The API and a Celery worker on Redis and PostgreSQL. It is shared too."""
    return launch("celery")


@pytest.fixture(scope="session", params=["service", "celery_service"], ids=["embedded", "celery"])
def any_service(request):
    return request.getfixturevalue(request.param)
