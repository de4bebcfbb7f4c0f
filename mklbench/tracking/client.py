"""The one module that imports MLflow, and finds or creates its store."""

import logging
import os
import re
import socket
import tempfile
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

import sqlalchemy
from filelock import FileLock

from mklbench.core.errors import InputError

# Nothing leaves the machine, and a server that is down costs seconds. A user's own values win.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",
}
PORTS = {"http": 80, "https": 443, "postgresql": 5432, "mysql": 3306, "mssql": 1433}


def mlflow() -> ModuleType:
    """Imported late, since it is slow and reads its environment on import."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    import mlflow as module

    # Their log lines can hold the URI with its password.
    for name in ("mlflow", "alembic", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    return module  # type: ignore[no-any-return]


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
        """Without credentials."""
        return str(
            self.database or re.sub(r"//.*@|\?.*", lambda m: "//" * m[0].startswith("/"), self.uri)
        )

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http://", "https://"))

    def explain(self, error: BaseException) -> str:
        """The first line of an error, without credentials."""
        message = str(error).replace(self.uri, str(self))
        for secret in re.findall(r"//[^/]*?:(.*)@", self.uri) + re.findall(
            r"[?&][^=]+=([^&]{4,})", self.uri
        ):
            message = message.replace(secret, "***").replace(unquote(secret), "***")
        return re.sub(r"//\S*@", "//", message).strip().partition("\n")[0][:300]

    def require_reachable(self) -> None:
        if self.database:
            return
        try:
            parts = urlsplit(self.uri)
            port = parts.port or PORTS.get(parts.scheme.partition("+")[0])
            if parts.hostname and port and not self.is_server:
                socket.create_connection((parts.hostname, port), 5).close()
            self.client().search_experiments(max_results=1)
        except Exception as error:
            raise InputError(
                f"the tracking server {self} does not answer: {self.explain(error)}"
            ) from None

    def client(self) -> Any:
        if self.database and not self.database.exists():
            _create(self.database)
        return mlflow().MlflowClient(self.uri)

    def artifacts(self, name: str) -> str | None:
        """Beside a local database, and not in whichever folder a command is run from."""
        return (self.database.parent / "mlruns" / name).as_uri() if self.database else None


def _create(database: Path) -> None:
    """Built elsewhere and moved into place, since a half-made store would never open."""
    database.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{database}.lock"), tempfile.TemporaryDirectory() as folder:
        if database.exists():
            return
        draft, partial = Path(folder, "mlflow.db"), Path(f"{database}.partial")
        mlflow().MlflowClient(
            str(sqlalchemy.URL.create("sqlite", database=str(draft)))
        ).search_experiments()
        partial.write_bytes(draft.read_bytes())
        partial.replace(database)
