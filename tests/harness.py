"""Real services, workers, Redis and PostgreSQL as processes on loopback, for tests and bench/."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg
import pytest
import redis

ROOT = Path(__file__).parent.parent
COMPILE_SECONDS = 600


class MissingProgram(Exception):
    pass


def required(start):
    """Start a server. Where its program is missing, the test skips, but never in CI."""
    try:
        return start()
    except MissingProgram as missing:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(missing))


def until(condition, seconds=30.0, what=None):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"not within {seconds} s: {what() if what else condition}")
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if found := (debian and str(debian[-1])) or shutil.which(name):
        return found
    raise MissingProgram(f"{name} is not installed")


class Program:
    """A process that can be killed and started again, with its output in a file."""

    def __init__(self, command, log_path, **options):
        self.command, self.log_path, self.options = [str(x) for x in command], log_path, options
        self.start()

    def start(self):
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )

    @property
    def log(self):
        """What it has written since it last started."""
        return self.log_path.read_bytes()[self._log_start :].decode(errors="replace")

    def events(self):
        return [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]

    def wait_until(self, ready, seconds=60):
        def check():
            assert self.process.poll() is None, f"{self.command} exited:\n{self.log}"
            return ready()

        return until(check, seconds, lambda: self.log)

    def descendants(self):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self.process.pid).children(recursive=True)
        return []

    def signal_all(self, number):
        for process in [*self.descendants(), self.process]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    def kill(self):
        """SIGKILL this process alone: its children have to notice by themselves."""
        self.process.kill()
        self.process.wait()

    def stop(self):
        if self.process.poll() is None:
            self.signal_all(signal.SIGKILL)
            self.process.wait()


class Redis(Program):
    """It keeps nothing on disk, so a restart also empties it."""

    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}"
        self.client = redis.Redis(port=port, host="127.0.0.1", socket_timeout=1, retry=None)
        options = ["--port", port, "--bind", "127.0.0.1", "--save", "", "--dir", folder]
        super().__init__([find_program("redis-server"), *options], folder / "redis.log")

    def start(self):
        super().start()
        self.wait_until(lambda: "ready to accept connections" in self.log.lower())


class Postgres(Program):
    def __init__(self):
        initdb, postgres = find_program("initdb"), find_program("postgres")
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="dualgap-postgres-")), free_port()
        options = {"cwd": self.folder}
        if os.geteuid() == 0:  # which PostgreSQL refuses
            shutil.chown(self.folder, "nobody")
            options["user"] = "nobody"
        setup = [initdb, "-D", "data", "-U", "dualgap", "-A", "trust", "--no-locale", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, **options)
        command = [postgres, "-D", "data", "-p", self.port, "-h", "127.0.0.1", "-k", ""]
        super().__init__(command, self.folder / "postgres.log", **options)

    def start(self):
        super().start()
        self.wait_until(lambda: "ready to accept connections" in self.log)

    def url(self, database):
        return f"postgresql://dualgap@127.0.0.1:{self.port}/{database}"

    def new_database(self, encoding="UTF8"):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} ENCODING {encoding} TEMPLATE template0")
        return self.url(name)

    def halt(self):
        """Stop at once with no checkpoint, as in a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def stop(self):
        self.halt()
        shutil.rmtree(self.folder)


def start_backends(stack, folder):
    """Redis and PostgreSQL, stopped by an `ExitStack`. Returns Redis, and settings for both."""
    redis = Redis(folder)
    stack.callback(redis.stop)
    postgres = Postgres()
    stack.callback(postgres.stop)
    return redis, {"broker_url": redis.url, "database_url": postgres.new_database()}


class Api(Program):
    def __init__(self, command, log_path, **options):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        super().__init__([*command, "serve", "--port", port], log_path, **options)

    def answers(self, path="/readyz"):
        with suppress(httpx.TransportError):
            return _PROBE.get(self.url + path).status_code == 200


_PROBE = httpx.Client(trust_env=False, headers={"Connection": "close"})


class Service:
    """A deployment. Keyword arguments are settings, such as `workers=1` or `api_keys="a,b"`.

    With a `broker_url` it has `celery_workers` Celery workers. `http` talks to the first API.
    """

    def __init__(self, folder, *, apis=1, celery_workers=1, command=None, env=None, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        settings = {"data_dir": folder / "data", **settings}
        self.data_dir, self.settings = settings["data_dir"], settings
        self.env = {name: text for name, text in os.environ.items() if "DUALGAP_" not in name}
        self.env |= {f"DUALGAP_{name.upper()}": str(value) for name, value in settings.items()}
        options = {"env": self.env | (env or {}), "cwd": folder}
        command = command or [sys.executable, "-m", "app.cli"]
        self.apis = [Api(command, folder / f"api-{i}.log", **options) for i in range(apis)]
        self.workers = [
            Program([*command, "worker"], folder / f"worker-{i}.log", **options)
            for i in range(celery_workers if "broker_url" in settings else 0)
        ]
        self.url = self.apis[0].url
        self.http = self.client(str(settings.get("api_keys", "")).split(",")[0])
        try:
            self.wait_ready()
        except BaseException:
            self.stop()
            raise

    def client(self, key="", api=0):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        url = self.apis[api].url
        return httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False)

    @property
    def programs(self):
        return [*self.apis, *self.workers]

    @property
    def log(self):
        return "".join(program.log_path.read_text() for program in self.programs)

    def wait_ready(self):
        for api in self.apis:
            api.wait_until(api.answers, COMPILE_SECONDS)
        for worker in self.workers:
            worker.wait_until(lambda worker=worker: "worker ready" in worker.log, COMPILE_SECONDS)

    def submit(self, spec):
        """Post a job, and return its id."""
        return expect(self.http.post("/v1/jobs", json=spec), 200, 202)["id"]

    def job(self, id, wait=0):
        return expect(self.http.get(f"/v1/jobs/{id}", headers={"Prefer": f"wait={wait}"}), 200)

    def solve(self, spec):
        """Post a job, and return it once it is done."""
        return expect(self.http.post("/v1/jobs", json=spec, headers={"Prefer": "wait=60"}), 200)

    def upload(self, name, content, **options):
        """Upload bytes, and return the dataset's description."""
        reply = self.http.post("/v1/datasets", params={"name": name, **options}, content=content)
        return expect(reply, 201)

    def stop(self):
        for program in self.programs:
            program.stop()
        self.http.close()


def expect(reply, *statuses):
    """The JSON of a reply that has one of these statuses."""
    assert reply.status_code in statuses, f"{reply.status_code}: {reply.text[:2000]}"
    return reply.json() if reply.content else None
