"""Installs real servers into $ANYLAKE_CACHE, and runs them on loopback, each time empty and on a free port.

    servers install NAME...
    servers run NAME... -- COMMAND...    runs a command with the variables that lead to the servers
    eval "$(servers start NAME...)"      leaves them running, until
    servers stop

A test uses `with running("minio") as variables`. To add a server, write a function like `minio`.
"""

import base64
import contextlib
import email.utils
import fcntl
import hmac
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

Variables = dict[str, str]

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("ANYLAKE_CACHE") or USER_CACHE / "anylake")
HOST = "127.0.0.1"
BUCKET = "lake"
PATIENCE_SECONDS = 180

# Without these, a client would fall back on the user's own accounts, or look for a metadata service.
ISOLATION = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@dataclass
class Server:
    command: list[str | Path]
    # What its clients need.
    variables: Variables
    # What the server itself needs.
    environment: Variables = field(default_factory=dict)
    # Runs once the port is open, and again for as long as it raises OSError.
    prepare: Callable[[], object] = lambda: None


# Each is given an empty folder and a free port, and installs what it needs.
SERVERS: dict[str, Callable[[Path, int], Server]] = {}


def server(describe: Callable[[Path, int], Server]) -> Callable[[Path, int], Server]:
    SERVERS[describe.__name__] = describe
    return describe


@server
def minio(folder: Path, port: int) -> Server:
    """S3, with the bucket `lake`."""
    home = from_conda("minio-server=2025.01.20.14.49.07")
    url, user, password = f"http://{HOST}:{port}", "anylake", "minio-test-secret"
    (folder / BUCKET).mkdir()
    return Server(
        command=[home / "bin/minio", "server", "--quiet", "--address", f"{HOST}:{port}", folder],
        environment={
            "HOME": str(folder.parent),
            "MINIO_ROOT_USER": user,
            "MINIO_ROOT_PASSWORD": password,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        },
        variables={
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_REGION": "us-east-1",
        },
        prepare=lambda: call("GET", f"{url}/minio/health/cluster"),
    )


@server
def azurite(folder: Path, port: int) -> Server:
    """Azure Blob Storage, with the container `lake` in the account `anylake`."""
    home = from_npm("azurite@3.35.0")
    account, key = "anylake", b"azurite-test-secret"
    url, encoded_key = f"http://{HOST}:{port}/{account}", base64.b64encode(key).decode()

    def create_container() -> None:
        headers = {"x-ms-date": email.utils.formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        lines = ["PUT", *[""] * 11, *(f"{name}:{value}" for name, value in headers.items())]
        signed = "\n".join([*lines, f"/{account}/{account}/{BUCKET}", "restype:container"])
        signature = base64.b64encode(hmac.digest(key, signed.encode(), "sha256")).decode()
        call(
            "PUT", f"{url}/{BUCKET}?restype=container", {**headers, "Authorization": f"SharedKey {account}:{signature}"}
        )

    flags = ["--silent", "--disableTelemetry", "--inMemoryPersistence", "--skipApiVersionCheck"]
    return Server(
        command=[home / "node_modules/.bin/azurite-blob", "--blobHost", HOST, "--blobPort", str(port), *flags],
        environment={"AZURITE_ACCOUNTS": f"{account}:{encoded_key}"},
        variables={
            "AZURE_STORAGE_CONNECTION_STRING": f"AccountName={account};AccountKey={encoded_key};BlobEndpoint={url}"
        },
        prepare=create_container,
    )


@server
def postgres(folder: Path, port: int) -> Server:
    """The system's PostgreSQL, with a password. It runs only as an ordinary user, who cannot reach root's cache."""
    found = next(Path("/usr/lib/postgresql").glob("*/bin/initdb"), None) or shutil.which("initdb")
    if not found:
        raise RuntimeError("PostgreSQL's initdb is not on the PATH; on Debian, install the package postgresql")
    programs, password = Path(found).resolve().parent, "postgres-test-secret"
    (folder / "password").write_text(password)
    as_user: list[str] = []
    if os.geteuid() == 0:
        shutil.chown(folder, "nobody")
        as_user = ["runuser", "--user", "nobody", "--"]
    script = (
        '"$0/initdb" --no-sync --username anylake --auth scram-sha-256 --pwfile password --encoding UTF8 data && '
        f'exec "$0/postgres" -D data -h {HOST} -p {port} -k "" -F'
    )

    def check_ready() -> None:
        if subprocess.run([programs / "pg_isready", "-qh", HOST, "-p", str(port)], check=False).returncode:
            raise ConnectionError("it is still starting")

    return Server(
        command=[*as_user, "sh", "-c", script, programs],
        variables={"ANYLAKE_TEST_POSTGRES": f"postgresql://anylake:{password}@{HOST}:{port}/postgres"},
        prepare=check_ready,
    )


@server
def rest(folder: Path, port: int) -> Server:
    """Iceberg's REST catalog in Java, over its JDBC catalog. Each `warehouse`, a folder, is a catalog of its own."""
    jars = from_maven(
        "iceberg-rest-1.10.1",
        "org.apache.iceberg:iceberg-core:1.10.1",
        "org.apache.iceberg:iceberg-core:1.10.1:tests",
        "org.apache.hadoop:hadoop-client-api:3.3.4",
        "org.apache.hadoop:hadoop-client-runtime:3.3.4",
        "org.eclipse.jetty:jetty-servlet:11.0.26",
        "org.xerial:sqlite-jdbc:3.50.3.0",
    )
    url = f"http://{HOST}:{port}"
    return Server(
        command=java("RestCatalog", jars, port),
        variables={"ANYLAKE_TEST_REST": url},
        prepare=lambda: call("GET", f"{url}/v1/config?warehouse={folder}/first"),
    )


@server
def hive(folder: Path, port: int) -> Server:
    """Hive Metastore 2.3, from the JARs that come with Spark."""
    shared = [*CACHE.glob("interop/venv/lib/*/site-packages/pyspark/jars")]
    jars = shared[0] if shared else next(from_pypi("pyspark==3.5.6").glob("lib/*/site-packages/pyspark/jars"))
    return Server(
        command=java("HiveMetastore", jars, port),
        variables={"ANYLAKE_TEST_HIVE": f"thrift://{HOST}:{port}"},
    )


@server
def glue(folder: Path, port: int) -> Server:
    """moto's imitation of AWS Glue."""
    home = from_pypi("moto[glue]==5.2.7", "flask==3.1.3", "flask-cors==6.0.5")
    return Server(
        command=[home / "bin/moto_server", "--host", HOST, "--port", str(port)],
        variables={"ANYLAKE_TEST_GLUE": f"http://{HOST}:{port}"},
    )


def java(launcher: str, jars: Path, port: int) -> list[str | Path]:
    source = Path(__file__).resolve().parent / "java" / f"{launcher}.java"
    return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{jars}/*", source, str(port)]


def from_pypi(*packages: str) -> Path:
    def install(home: Path) -> None:
        tool(sys.executable, "-m", "venv", home)
        tool(home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "--no-compile", *packages)

    return installed(re.sub(r"\W+", "-", packages[0]), install)


def from_maven(name: str, *artifacts: str) -> Path:
    """A folder with the JARs of `group:artifact:version[:classifier]`, and those that they need."""

    def element(tag: str, content: str) -> str:
        return f"<{tag}>{content}</{tag}>"

    def coordinates(artifact: str) -> str:
        return "".join(map(element, ("groupId", "artifactId", "version", "classifier"), artifact.split(":")))

    def install(home: Path) -> None:
        needs = element("dependencies", "".join(element("dependency", coordinates(each)) for each in artifacts))
        home.mkdir()
        (home / "pom.xml").write_text(
            element("project", element("modelVersion", "4.0.0") + coordinates("a:a:1") + needs)
        )
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
        tool("mvn", "--batch-mode", "--quiet", "--file", home / "pom.xml", goal, f"-DoutputDirectory={home}")

    return installed(name, install)


def installed(name: str, install: Callable[[Path], object]) -> Path:
    """The folder in the cache that `install` fills, once, however many processes ask for it."""
    home = CACHE / "servers" / name.replace("=", "-").replace("@", "-")
    home.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{home}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / ".complete").exists():
            print(f"Installing {name} into {home}", file=sys.stderr)
            shutil.rmtree(home, ignore_errors=True)
            install(home)
            (home / ".complete").touch()
    return home


def from_conda(package: str) -> Path:
    channel = ["--override-channels", "--channel", "conda-forge"]
    return installed(package, lambda home: tool("micromamba", "create", "-qy", "--prefix", home, *channel, package))


def from_npm(package: str) -> Path:
    flags = ["--no-audit", "--no-fund", "--ignore-scripts", "--loglevel=error"]
    return installed(package, lambda home: tool("npm", "install", "--prefix", home, *flags, package))


def tool(program: str | Path, *arguments: str | Path) -> None:
    if not shutil.which(program):
        raise RuntimeError(f"{program} is needed to install a test server, and is not on the PATH")
    subprocess.run([program, *arguments], check=True, stdout=sys.__stderr__)


def call(method: str, url: str, headers: Variables | None = None) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(url, method=method, headers=headers or {}), timeout=30).close()


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def start(name: str, state: Path, environment: Variables) -> Variables:
    """Starts one server, with its data, log and process id in `state`, and waits until it answers."""
    folder, log, port = state / name, state / f"{name}.log", free_port()
    folder.mkdir()
    described = SERVERS[name](folder, port)
    with log.open("w") as output:
        process = subprocess.Popen(
            described.command,
            cwd=folder,
            env={**os.environ, **ISOLATION, **described.environment, **environment},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    (state / f"{name}.pid").write_text(str(process.pid))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            socket.create_connection((HOST, port), timeout=5).close()
            described.prepare()
            return described.variables
        except OSError as error:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start ({error}):\n{log.read_text()[-4000:]}") from error
            time.sleep(0.1)


def stop(state: Path) -> None:
    """Their data is thrown away, so they need no time to save it."""
    for file in state.glob("*.pid"):
        with contextlib.suppress(ProcessLookupError, ChildProcessError):
            os.killpg(int(file.read_text()), signal.SIGKILL)
            os.waitpid(int(file.read_text()), 0)
    shutil.rmtree(state, ignore_errors=True)


def start_all(names: tuple[str, ...], environment: Variables) -> Variables:
    state = Path(tempfile.mkdtemp(prefix="anylake-servers-"))
    # Some servers refuse to run as root, and their user must reach its folder.
    state.chmod(0o755)
    variables = {**ISOLATION, "ANYLAKE_SERVERS": str(state)}
    try:
        for name in names:
            # A server may use those that were started before it.
            variables |= start(name, state, variables | environment)
    except BaseException:
        stop(state)
        raise
    return variables


@contextlib.contextmanager
def running(*names: str, **environment: str) -> Iterator[Variables]:
    """Gives the variables that lead a client to the servers. `environment` is for the servers themselves."""
    variables = start_all(names, environment)
    try:
        yield variables
    finally:
        stop(Path(variables["ANYLAKE_SERVERS"]))


def main(arguments: list[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    names, command = tuple(arguments[1:split]), arguments[split + 1 :]
    are_known = bool(names) and all(name in SERVERS for name in names)
    state = Path(os.environ.get("ANYLAKE_SERVERS", ""))
    match arguments[:1]:
        case ["install"] if are_known:
            for name in names:
                with tempfile.TemporaryDirectory() as folder:
                    SERVERS[name](Path(folder), free_port())
        case ["run"] if are_known and command:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
            with running(*names) as variables:
                return subprocess.run(command, env={**os.environ, **variables}, check=False).returncode
        case ["start"] if are_known:
            for name, value in start_all(names, {}).items():
                print(f"export {name}={shlex.quote(value)}")
        case ["stop"] if state.name.startswith("anylake-servers-"):
            stop(state)
        case _:
            print(f"{__doc__}\nThe servers are: {', '.join(SERVERS)}", file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
