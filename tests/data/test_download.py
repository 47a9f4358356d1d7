import hashlib
import re
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from recsys import RecsysError, load
from recsys.data import fetching, sources
from recsys.data.download import download
from recsys.data.spec import DataSpec
from recsys.redaction import redact
from tests.data.rows import prepared

BODY = b"user,item,rating\n" + b"".join(b"%d,%d,%d\n" % (n, n % 7, n % 5 + 1) for n in range(50))
PAGE = b"<!DOCTYPE html><html>Please sign in</html>"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self)
        fault = server.faults.pop(0) if server.faults else None
        body = fault if isinstance(fault, bytes) else server.body
        unchanged = self.headers.get("If-None-Match", "none") == server.extra.get("ETag")
        self.send_response(fault if isinstance(fault, int) else 304 if unchanged else 200)
        for name, value in {"Content-Length": len(body), **server.extra}.items():
            self.send_header(name, value)
        self.end_headers()
        if not unchanged:
            self.wfile.write(body[:40] if fault == "cut" else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `body`, after the `faults`: a status, other bytes, or "cut". It is the mirror too."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.body, server.faults, server.extra, server.requests = BODY, [], {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("RECSYS_HOME", str(tmp_path))
        monkeypatch.setenv("RECSYS_MIRROR", f"{server.url}/mirror/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(fetching, "PAUSES", (0, 0))
        checksum = f"sha256:{hashlib.sha256(BODY).hexdigest()}"
        monkeypatch.setitem(
            sources.SOURCES, "tiny", sources.Source(f"{server.url}/sets/tiny.csv", checksum)
        )
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def cached(home):
    return [path for path in home.glob("cache/downloads/*/**/*") if path.is_file()]


def test_a_named_set_comes_once_from_the_mirror_with_progress(server):
    steps = []
    download(DataSpec(source="tiny"), lambda done, total: steps.append((done, total)))
    assert len(load("tiny")) == 50
    assert [request.path for request in server.requests] == ["/mirror/sets/tiny.csv"]
    assert steps[-1] == (len(BODY), len(BODY))


def test_runs_at_the_same_time_download_once(server):
    with ThreadPoolExecutor(4) as pool:
        assert [len(data) for data in pool.map(load, ["tiny"] * 4)] == [50] * 4
    assert len(server.requests) == 1


def test_passing_faults_are_retried(server):
    server.faults = [503, "cut"]
    assert len(load("tiny")) == 50


@pytest.mark.parametrize("faults", [["cut"] * 3, [BODY[:40]] * 3, [PAGE]])
def test_a_bad_download_is_a_checksum_error_and_is_not_cached(server, tmp_path, faults):
    server.faults = list(faults)
    with pytest.raises(RecsysError, match="checksum"):
        load("tiny")
    assert cached(tmp_path) == []
    assert len(load("tiny")) == 50


@pytest.mark.parametrize("faults", [["cut"] * 3, [PAGE], [b""], [404]])
def test_a_bad_download_without_a_checksum_is_not_cached_either(server, tmp_path, faults):
    server.faults = list(faults)
    with pytest.raises(RecsysError, match="Cannot download"):
        load(f"{server.url}/r.csv")
    assert (cached(tmp_path), len(server.requests)) == ([], len(faults))


def test_a_damaged_cache_is_repaired(server):
    download(DataSpec(source="tiny")).paths["source"].write_bytes(BODY[:40])
    assert len(load("tiny")) == 50


def test_when_the_host_is_down_the_file_can_be_put_in_place_by_hand(server):
    server.faults = [503] * 9
    with pytest.raises(RecsysError, match="by hand") as error:
        load("tiny")
    Path(re.search("save it as (.*), or", str(error.value))[1]).write_bytes(BODY)
    assert len(load("tiny")) == 50


def test_an_expired_certificate_is_never_accepted(server, write, monkeypatch):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2021, 1, 1)
        )
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False
        )
        .sign(key, SHA256())
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    pem = write(certificate.public_bytes(Encoding.PEM) + secret, "expired.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    accept = server.get_request
    server.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), None)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    monkeypatch.setenv("RECSYS_MIRROR", server.url.replace("http", "https"))
    with pytest.raises(RecsysError, match=r"certificate has expired.*by hand"):
        load("tiny")
    assert server.requests == []


@pytest.mark.parametrize(
    "versions",
    [
        [{"ETag": '"1"'}, {"ETag": '"2"'}],
        [{"Last-Modified": f"{day} Jan 2020 00:00:00 GMT"} for day in ("Thu, 02", "Wed, 01")],
        [{}, {}],
    ],
)
def test_a_url_is_checked_for_changes_on_each_run(server, versions):
    spec, transfers, server.extra = DataSpec(source=f"{server.url}/r.csv"), [], versions[0]
    first = download(spec)
    assert download(spec, lambda *step: transfers.append(step)).digest == first.digest
    assert bool(transfers) == (not versions[0])
    server.body, server.extra = BODY.replace(b"\n0,0,1", b"\n0,0,5"), versions[1]
    assert download(spec).digest != first.digest


def test_own_data_never_goes_stale_unseen_but_a_published_set_works_offline(server):
    for source in (f"{server.url}/r.csv", "amazon-2023-Toys"):
        load(source)
    server.faults = [503] * 6
    with pytest.raises(RecsysError, match="503"):
        load(f"{server.url}/r.csv")
    assert len(load("amazon-2023-Toys")) == 50


def test_amazon_2018_is_read_item_first(server):
    server.body = b"x,a,5.0,1500000000\ny,a,3.0,1500000001\n"
    assert load("amazon-2018-toys_and_games").users.ids.tolist() == ["a"]
    assert server.requests[0].path.endswith("/categoryFilesSmall/Toys_and_Games.csv")


def test_no_secret_of_a_url_reaches_a_message_a_log_or_the_cache(server, tmp_path, said):
    url = server.url.replace("://", "://ann:SECRET1@") + "/r.csv?sig=SECRET2#SECRET3"
    server.faults = [503, 503, 403]
    with pytest.raises(RecsysError) as error:
        load(url)
    result = prepared(url)
    assert server.requests[-1].path.endswith("sig=SECRET2")
    assert server.requests[-1].headers["Authorization"].startswith("Basic ")
    spec, files = DataSpec(source=url), list(tmp_path.rglob("*"))
    texts = [error.value, said(), result.notes, spec.name, download(spec), files]
    assert "SECRET" not in str([*texts, *(file.read_bytes() for file in files if file.is_file())])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("see https://ann:p@ss/w@host/a.csv.", "see https://***@host/a.csv."),
        ("https://token@host/a", "https://***@host/a"),
        ("'https://host:8080/a?sig=x&y=2'", "'https://host:8080/a?***'"),
        ("https://host/a#token=x", "https://host/a#***"),
        ("postgresql+asyncpg://u:pw@db:5432/x", "postgresql+asyncpg://***@db:5432/x"),
        ("mail ann@host? http://host:80/a@b", "mail ann@host? http://host:80/a@b"),
    ],
)
def test_redaction_takes_the_secrets_and_leaves_the_rest(text, expected):
    assert redact(text) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("ml-100", "Did you mean 'ml-100k'"),
        ("gone.csv", "no file"),
        ("ftp://a:pw@host/r", r"\*\*\*@host"),
    ],
)
def test_a_wrong_source_is_refused_before_any_download(server, source, message):
    with pytest.raises(RecsysError, match=message):
        load(source)
