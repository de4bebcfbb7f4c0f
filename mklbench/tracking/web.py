"""What `mklbench ui` adds to MLflow's server: logged pages at full size, and its patches."""

import os
import tempfile
from pathlib import Path
from typing import Any

import flask

from mklbench.tracking import access, addresses
from mklbench.tracking.client import mlflow, web_app

# As in MLflow's own viewer, a logged page has no access to the server.
SANDBOX = "sandbox allow-scripts allow-downloads"


def create_app() -> Any:
    """MLflow's server with our additions. MLflow finds this by its entry point."""
    app, make_server = web_app()

    def page(run: str, name: str) -> Any:
        """Serve a run's logged page by itself, or lead to the one that has replaced it."""
        client = mlflow().MlflowClient(os.environ["MLFLOW_BACKEND_STORE_URI"])
        with tempfile.TemporaryDirectory() as folder:
            try:
                current = addresses.current_run(client, run)
                if current is None:
                    flask.abort(404)
                if current != run:
                    return flask.redirect(addresses.page_link(current, name))
                content = Path(client.download_artifacts(run, name, folder)).read_bytes()
            except (mlflow().MlflowException, OSError):
                flask.abort(404)
        headers = {"Content-Security-Policy": SANDBOX, "Cache-Control": "no-store"}
        return flask.Response(content, headers=headers)

    def home() -> str | None:
        """Serve MLflow's own page with our script in it, and leave other requests alone."""
        if flask.request.path != "/":
            return None
        index = Path(app.static_folder, "index.html").read_text("utf-8")
        script = Path(__file__).with_name("mlflow_ui_patches.js").read_text("utf-8")
        return index.replace("</head>", f"<script>{script}</script></head>")

    names = f"<any({addresses.PAGE!r}, {addresses.REPORT!r}):name>"
    app.add_url_rule(addresses.page_link("<run>", names), "mklbench", page)
    app.before_request(home)
    return access.guarded(make_server(app), os.environ)
