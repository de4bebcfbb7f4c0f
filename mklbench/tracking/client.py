"""The one module that imports MLflow, and finds or creates its store."""

import logging
import os
import re
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import sqlalchemy
from filelock import FileLock

from mklbench.core.errors import InputError
from mklbench.records.files import write_atomically

# Nothing leaves the machine. A user's own value wins, here and below.
PRIVACY = {"MLFLOW_DISABLE_TELEMETRY": "true"}
# MLflow prints nothing, and gives up within seconds on a server that is down.
SETTINGS = {
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
PAUSES = (0.5, 1, 2, 4, 8, 16, 32)  # seconds, for a server that answers that it is busy
PORTS = {"http": 80, "https": 443, "postgresql": 5432, "mysql": 3306, "mssql": 1433}
STUDY_TAG = "mklbench.study"
CONNECT_SECONDS = 5
LONGEST_EXPLANATION = 300  # characters


def mlflow() -> ModuleType:
    """The MLflow module. It is imported late, since it is slow and reads the environment then."""
    for name, value in PRIVACY.items():
        os.environ.setdefault(name, value)
    import mlflow as module

    return module  # type: ignore[no-any-return]


def web_app() -> tuple[Any, Callable[[Any], Any]]:
    """MLflow's Flask app, and the function that wraps that app in MLflow's FastAPI server."""
    mlflow()
    from mlflow.server import app
    from mlflow.server.fastapi_app import create_fastapi_app

    return app, create_fastapi_app


@contextmanager
def settings() -> Iterator[None]:
    """Put SETTINGS into the environment for a while, which is MLflow's only way to take them."""
    ours = {name: value for name, value in SETTINGS.items() if name not in os.environ}
    os.environ.update(ours)
    try:
        yield
    finally:
        for name in ours:
            os.environ.pop(name, None)


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the logs of MLflow and its libraries, which can hold the URI with its password."""
    mlflow()  # first, since the import sets their levels
    with ExitStack() as restore:
        for logger in map(logging.getLogger, ("mlflow", "alembic", "urllib3")):
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        yield


def _is_busy(error: Exception) -> bool:
    """Whether an error says that the server is busy, which MLflow does in three ways."""
    if not isinstance(error, mlflow().MlflowException):
        return False
    by_status = error.get_http_status_code() in (429, 503)
    # MLflow keeps no status at all of a proxy's own JSON, which lacks MLflow's code.
    from_proxy = hasattr(error, "json") and "error_code" not in error.json
    after_retries = re.search("too many (429|503) error responses", str(error)) is not None
    return by_status or from_proxy or after_retries


class PatientClient:
    """An MlflowClient that waits for a busy server.

    MLflow's own retries will not do, since they wait just as long for a server that is down.
    """

    def __init__(self, client: Any) -> None:
        self._client = client

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **named: Any) -> Any:
            """Call the client's method, and try again after each pause while the server is busy."""
            for pause in PAUSES:
                try:
                    return getattr(self._client, name)(*arguments, **named)
                except Exception as error:
                    if not _is_busy(error):
                        raise
                time.sleep(pause)
            return getattr(self._client, name)(*arguments, **named)

        return call


class Location:
    """Where runs are stored: the given URI, else MLFLOW_TRACKING_URI, else ./mlflow.db."""

    def __init__(self, uri: str | None = None) -> None:
        self.uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or ""
        self.database: Path | None = None
        if not self.uri or self.uri.startswith("sqlite:"):
            url = sqlalchemy.make_url(self.uri or "sqlite:///mlflow.db")
            self.database = Path(url.database or "mlflow.db").resolve()
            self.uri = str(url.set(database=str(self.database)))
        elif "://" not in self.uri.removeprefix("file://") and self.uri != "databricks":
            raise InputError("a tracking URI looks like sqlite:///FILE.db or http://HOST:PORT")

    def __str__(self) -> str:
        """The database's path, or the URI without credentials."""
        if self.database:
            return str(self.database)
        without_user = re.sub(r"//.*@", "//", self.uri)
        return without_user.partition("?")[0]

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def explain(self, error: BaseException) -> str:
        """The first line of an error, without credentials."""
        message = str(error).replace(self.uri, str(self))
        passwords = re.findall(r"//[^/]*?:(.*)@", self.uri)
        # The values after ? or &, of four characters or more: shorter ones would match by chance.
        query_values = re.findall(r"[?&][^=]+=([^&]{4,})", self.uri)
        for secret in passwords + query_values:
            message = message.replace(secret, "***").replace(unquote(secret), "***")
        message = re.sub(r"//\S*@", "//", message)  # the user and password of any other URI
        return message.strip().partition("\n")[0][:LONGEST_EXPLANATION]

    def require_reachable(self) -> None:
        """Raise an InputError within seconds if a remote store does not answer."""
        if self.database:
            return
        try:
            parts = urlsplit(self.uri)
            port = parts.port or PORTS.get(parts.scheme.partition("+")[0])
            is_remote_database = parts.hostname and not self.is_server
            if is_remote_database and port:  # its driver may be slow to give up
                socket.create_connection((parts.hostname, port), CONNECT_SECONDS).close()
            with settings(), quiet():
                self.client().search_experiments(max_results=1)
        except Exception as error:
            raise InputError(
                f"the tracking server {self} does not answer: {self.explain(error)}"
            ) from None

    def client(self) -> Any:
        """A client of the store. A local one is created if it is missing."""
        if self.database and not self.database.exists():
            _create(self.database)
        try:
            client = mlflow().MlflowClient(self.uri)
        except Exception as error:
            if "out-of-date database schema" in str(error):
                uri = f"sqlite:///{self}" if self.database else self
                raise InputError(
                    f"{self} was made by another version of MLflow; back it up and run "
                    f"`mlflow db upgrade {uri}`, or upgrade "
                    "MLflow if the store is the newer"
                ) from None
            raise InputError(f"{self} cannot be opened: {self.explain(error)}") from None
        if self.database:
            self._follow_move(client)
        return PatientClient(client)

    def artifacts(self, name: str) -> str | None:
        """The URI for a study's files: beside a local database, wherever a command is run from.

        It is None for any other store, which chooses the place itself.
        """
        return (self.database.parent / "mlruns" / name).as_uri() if self.database else None

    def _follow_move(self, client: Any) -> None:
        """Mend MLflow's absolute paths, if a local database has moved with its files."""
        everything = mlflow().entities.ViewType.ALL
        for experiment in pages(client.search_experiments, view_type=everything):
            study = experiment.tags.get(STUDY_TAG)
            old = experiment.artifact_location
            placed_by_us = old.startswith("file:") and old.endswith(f"/mlruns/{study}")
            if not (study and placed_by_us):
                continue
            new = str(self.artifacts(study))
            database_alone_moved = _exists(old) and not _exists(new)
            if new != old and not database_alone_moved:
                self._repoint(int(experiment.experiment_id), old, new)

    def _repoint(self, experiment: int, old: str, new: str) -> None:
        """Change the folder of an experiment's files by SQL, since MLflow has no call for it."""
        engine = sqlalchemy.create_engine(self.uri, poolclass=sqlalchemy.NullPool)
        with engine.begin() as connection:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                change = f"UPDATE {table} SET {column} = replace({column}, :old, :new)"
                connection.execute(
                    sqlalchemy.text(f"{change} WHERE experiment_id = :id"),
                    {"old": old, "new": new, "id": experiment},
                )


def pages(search: Any, **query: Any) -> Iterator[Any]:
    """Every result of one of MLflow's searches, over all its pages."""
    token = None
    while True:
        page = search(**query, page_token=token)
        yield from page
        token = page.token
        if not token:
            return


def _exists(uri: str) -> bool:
    """Whether the path of a file: URI exists."""
    return Path(url2pathname(urlsplit(uri).path)).exists()


def _create(database: Path) -> None:
    """Make a local store elsewhere and move it into place, since a half-made one never opens."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"), tempfile.TemporaryDirectory() as folder:
        if database.exists():
            return
        draft = Path(folder, "mlflow.db")
        with _scratch_database(draft):
            uri = str(sqlalchemy.URL.create("sqlite", database=str(draft)))
            mlflow().MlflowClient(uri).search_experiments()
        write_atomically(database, draft.read_bytes())


@contextmanager
def _scratch_database(database: Path) -> Iterator[None]:
    """Let no connection to this database wait for the disk, and close them all afterwards.

    MLflow keeps them for good, and Windows cannot delete a file that is open.
    """
    engines = set[sqlalchemy.Engine]()

    def note(connection: sqlalchemy.Connection) -> None:
        if connection.engine.url.database == str(database):
            engines.add(connection.engine)
            connection.connection.cursor().execute("PRAGMA synchronous = OFF")

    sqlalchemy.event.listen(sqlalchemy.Engine, "engine_connect", note)
    try:
        yield
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "engine_connect", note)
        for engine in engines:
            engine.dispose()
