"""Handing one file to the Perfetto UI, the way of Perfetto's own open_trace_in_ui."""

import getpass
import os
import platform
import secrets
import shutil
import sys
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from hipstream_trace.cli.console import notice, out
from hipstream_trace.errors import UsageError

ORIGIN = "https://ui.perfetto.dev"
UI_PORT = 9001  # the only one that the UI's content security policy lets it fetch from


class _Server(HTTPServer):
    def __init__(self, file: Path, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        # Other users of a login node can reach the port, but cannot guess the path.
        self.file, self.url_path, self.delivered = file, f"/{secrets.token_urlsafe(12)}/timeline.pftrace", False


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_OPTIONS(self) -> None:
        self._accept(0)

    def do_GET(self) -> None:
        with self.server.file.open("rb") as file, suppress(ConnectionError):
            if self._accept(os.fstat(file.fileno()).st_size):
                self.connection.settimeout(None)
                shutil.copyfileobj(file, self.wfile)
                self.server.delivered = True

    def _accept(self, length: int) -> bool:
        if self.path != self.server.url_path or self.headers["Origin"] != ORIGIN:
            self.send_error(403 if self.path == self.server.url_path else 404)
            return False
        self.send_response(200)
        self.send_header("Access-Control-Allow-Origin", ORIGIN)
        self.send_header("Access-Control-Allow-Private-Network", "true")
        self.send_header("Content-Type", "application/octet-stream")
        self.send_header("Content-Length", str(length))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        return True

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(file: Path, port: int, browser: bool) -> None:
    """Until the UI has fetched the file."""
    try:
        server = _Server(file, port)
    except OSError as error:
        raise UsageError(
            f"cannot listen on port {port}: {error.strerror}. Stop what uses it, or choose --port and tunnel to it."
        ) from None
    with server:
        url = f"{ORIGIN}/#!/?url=http://127.0.0.1:{UI_PORT}{server.url_path}"
        has_screen = sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY"))
        if not (browser and has_screen and port == UI_PORT and webbrowser.open(url)):
            tunnel = f"ssh -N -L {UI_PORT}:127.0.0.1:{port} {getpass.getuser()}@{platform.node()}"
            notice(f"If your browser is on another machine, first run there:\n  {tunnel}\nOpen:")
        out.print(url, soft_wrap=True)
        notice("Waiting for the UI to fetch the timeline. Ctrl-C stops.")
        while not server.delivered:
            server.handle_request()
    notice("The UI has the timeline.")
