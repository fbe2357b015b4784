"""Real processes: the `toolguard` command, PostgreSQL, Redis and Chromium."""

import contextlib
import http.client
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from playwright.sync_api import sync_playwright

from tests import services
from tests.services import free_port, wait_for

LOOPBACK = {"TOOLGUARD_ALLOWED_NETWORKS": "127.0.0.1/32"}
COMPOSE_FILE = Path(__file__).resolve().parents[2] / "docker-compose.yml"
COMPOSED = yaml.safe_load(COMPOSE_FILE.read_text())
METRICS_TOKEN = "for-the-tests"


class Installation:
    def __init__(self, folder, **environment):
        self.folder, self.port, self.grpc_port, self.processes = folder, free_port(), free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = str(Path(sys.executable).with_name("toolguard"))
        inherited = {
            name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "DJANGO_SETTINGS_MODULE")
        }
        own = {"TOOLGUARD_DATA_DIR": str(folder / "data"), "TOOLGUARD_GRPC_PORT": str(self.grpc_port)}
        self.environment = inherited | own | {"TOOLGUARD_METRICS_TOKEN": METRICS_TOKEN} | environment

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def run(self, *arguments, **options):
        return subprocess.run(
            [self.command, *map(str, arguments)],
            env=self.environment,
            cwd=self.folder,
            capture_output=True,
            timeout=120,
            **({"text": True} | options),
        )

    def start(self, *arguments):
        with (self.folder / "log").open("a") as log:
            options = {
                "env": self.environment,
                "cwd": self.folder,
                "stdout": log,
                "stderr": log,
                "start_new_session": True,
            }
            self.processes.append(subprocess.Popen([self.command, *arguments], **options))
        return self.processes[-1]

    def serve(self, *flags):
        process = self.start("serve", "--port", str(self.port), *flags)
        wait_for(lambda: services.listens(self.port) or process.poll() is not None)
        wait_for(lambda: self.answers() or process.poll() is not None)
        assert process.poll() is None, self.log
        return process

    def answers(self):
        with contextlib.suppress(OSError):
            return Project(self, "").request("GET", "/healthz")[0].status == 200

    def metrics(self):
        """By sample, such as `refusals_total{reason="key",status="401",transport="http"}`."""
        text = Project(self, METRICS_TOKEN).request("GET", "/metrics")[1].decode()
        samples = (line.removeprefix("toolguard_").rpartition(" ") for line in text.splitlines() if line[0] != "#")
        return {name: float(value) for name, _, value in samples}

    def with_key(self, key):
        return Project(self, key)

    def project(self, name=None):
        created = self.run("project", "create", name or f"p{free_port()}", "--json")
        assert created.returncode == 0, created.stderr
        return Project(self, json.loads(created.stdout)["api_key"], json.loads(created.stdout)["project"])


class Project:
    def __init__(self, installation, key, name=""):
        self.installation, self.key, self.name = installation, key, name

    def request(self, method, path, body=None):
        with contextlib.closing(
            http.client.HTTPConnection("127.0.0.1", self.installation.port, timeout=60)
        ) as connection:
            headers = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            response = connection.getresponse()
            return response, response.read()

    def send(self, request):
        return self.request("POST", "/v1/traces", request)[0].status

    def get(self, path):
        return json.loads(self.request("GET", f"/api/v1/{path}")[1])

    def calls(self):
        wait_for(lambda: self.get("status").get("pending") == 0)
        return self.get("calls?limit=1000")["results"]

    def tracer_provider(self, monkeypatch):
        """Set up as the Set-up page says: by the environment alone."""
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", self.installation.url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{self.key}")
        provider = TracerProvider(shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        return provider


@pytest.fixture
def install(tmp_path):
    with Installation(tmp_path) as installation:
        yield installation


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("embedded"), **LOOPBACK) as installation:
        installation.serve()
        yield installation


@pytest.fixture(scope="session")
def postgres():
    if not services.postgres_programs():
        pytest.skip("PostgreSQL is not installed")
    with services.Postgres() as server:
        yield server


@pytest.fixture
def install_another(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield lambda **environment: stack.enter_context(Installation(tmp_path_factory.mktemp("another"), **environment))


@pytest.fixture(scope="session")
def production(tmp_path_factory, postgres):
    """The commands of docker-compose.yml, started together on an empty database."""
    if not services.Redis.is_installed():
        pytest.skip("Redis is not installed")
    with (
        services.Redis() as broker,
        Installation(
            tmp_path_factory.mktemp("production"), DATABASE_URL=postgres.url, CELERY_BROKER_URL=broker.url, **LOOPBACK
        ) as installation,
    ):
        installation.postgres, installation.composed = postgres, COMPOSED
        commands = {name: each["command"] for name, each in COMPOSED["services"].items() if "build" in each}
        web = commands.pop("web")
        for command in commands.values():
            installation.start(*command)
        installation.serve(*web[1:], "--host", "127.0.0.1")
        yield installation


def run_chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def chromium():
    """Not for the session: while Playwright runs, its event loop is in the way of other tests."""
    yield from run_chromium()


@pytest.fixture
def browser(chromium):
    page, errors = chromium.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: message.type == "error" and errors.append(f"{message.text} {message.location}"))
    yield page
    page.close()
    assert errors == []
