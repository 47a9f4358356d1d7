import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.flows.machine import ratings_csv
from tests.flows.shop import Shop, servers_at


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with servers_at(tmp_path_factory.mktemp("home")) as home:
        yield home


@pytest.fixture
def shop(home, tmp_path):
    return Shop(tmp_path)


@pytest.fixture
def publisher():
    """Serves `text` to those who know its secrets. While `open` is clear, it stalls half-way."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body, server.login = server.text.encode(), self.headers["Authorization"]
            known = server.login == f"Basic {base64.b64encode(b'ann:hunter2').decode()}"
            self.send_response(server.status if known and "?token=sesame" in self.path else 401)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: len(body) // 2])
            if not server.open.is_set():
                server.stalled.set()
            server.open.wait()
            self.wfile.write(body[len(body) // 2 :])

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.open, server.stalled = threading.Event(), threading.Event()
    server.status, server.text = 200, ratings_csv()
    server.url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/data.csv?token=sesame"
    server.handle_error = lambda *arguments: None
    server.open.set()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.open.set()
    server.shutdown()
    server.server_close()
