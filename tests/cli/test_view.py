import http.client
import socket
import subprocess
from urllib.parse import urlsplit

from tests.support.scene import pipeline
from tests.support.tools import COMMAND

UI = "https://ui.perfetto.dev"


def test_view_serves_one_file_to_one_origin_and_then_ends(cli, save, tmp_path):
    cli("export", trace := save(pipeline()))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "cannot listen" in cli("view", trace, "--port", port, "--no-browser").err

    def get(path, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=20)
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.getheader("Access-Control-Allow-Origin"), response.read()

    command = [*COMMAND, "view", trace, "--port", str(port), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as view:
        try:
            page, _, url = view.stdout.readline().strip().partition("/#!/?url=")
            path = urlsplit(url).path
            assert (page, urlsplit(url).netloc) == (UI, "127.0.0.1:9001")
            assert get(path, Origin="https://elsewhere.test")[:2] == get(path)[:2] == (403, None)
            assert get("/timeline.pftrace", Origin=UI)[0] == get(f"{path}/../100_results.db", Origin=UI)[0] == 404
            assert get(path, Origin=UI) == (200, UI, (tmp_path / "timeline.pftrace").read_bytes())
            assert view.wait(20) == 0 and f"ssh -N -L 9001:127.0.0.1:{port} " in view.stderr.read()
        finally:
            view.kill()
