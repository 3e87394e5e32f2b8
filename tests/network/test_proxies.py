"""Each kind of proxy, and which hosts the environment exempts."""

import base64
import contextlib
import select
import socket
import sys

import pytest

from astromesh_adk import ConfigurationError, RemoteUnavailableError, connect
from tests.support.server import Server, dead_url, echo

LOGIN = "me:p%40ss@"


def splice(client, port):
    with socket.create_connection(("127.0.0.1", port)) as server:
        while True:
            source = select.select([client, server], [], [])[0][0]
            if not (data := source.recv(2**16)):
                return
            (server if source is client else client).sendall(data)


def http_proxy(peer):
    """Opens a tunnel, or answers a forwarded request itself."""
    if peer.headers.get("proxy-authorization") != "Basic " + base64.b64encode(b"me:p@ss").decode():
        peer.respond(407)
    elif peer.method == "CONNECT":
        peer.send(peer.head(200))
        splice(peer.socket, int(peer.target.rpartition(":")[2]))
    else:
        assert peer.target.startswith("http://127.0.0.1:")
        echo(peer)


class SocksProxy(Server):
    """Takes every host name to mean this machine."""

    def finish_request(self, client, address):
        with contextlib.suppress(OSError, IndexError):
            client.recv(3)
            client.sendall(b"\x05\x02")
            if client.recv(99) != b"\x01\x02me\x04p@ss":
                return client.sendall(b"\x01\x01")
            client.sendall(b"\x01\x00")
            self.requests.append(request := client.recv(999))
            port = int.from_bytes(request[-2:])
            client.sendall(b"\x05%c\x00\x01" % (0 if port in self.open_ports else 5) + bytes(6))
            if port in self.open_ports:
                splice(client, port)
        return None


@pytest.fixture(params=["http", "https", "socks5"])
def proxy(request, serve, tls):
    if request.param == "socks5":
        with SocksProxy() as proxy:
            proxy.url, proxy.open_ports = proxy.url.replace("http", "socks5"), []
            yield proxy
    else:
        proxy = serve(http_proxy, tls=tls if request.param == "https" else None)
        proxy.open_ports = []
        yield proxy


@pytest.mark.parametrize("secure", [False, True])
async def test_calls_go_through_the_proxy_and_reuse_it(ask, serve, proxy, secure, tls, ca_file):
    node = serve(tls=tls if secure else None)
    proxy.open_ports.append(node.port)
    connect(node.url, "key", proxy=proxy.url.replace("//", f"//{LOGIN}"), verify=ca_file)
    text = "ñ" * 50_000
    for _ in range(2):
        assert (await ask(text, session_id="same")).answer == text
    assert proxy.requests
    assert node.connections <= 1
    assert not any("proxy-authorization" in request.headers for request in node.requests)


async def test_a_wrong_password_is_named_and_not_shown(ask, serve, proxy, tls, ca_file):
    node = serve(tls=tls)
    connect(node.url, proxy=proxy.url.replace("//", "//me:s3cret@"), verify=ca_file)
    with pytest.raises(RemoteUnavailableError, match=r"407|another user name") as caught:
        await ask()
    assert "s3cret" not in str(caught.value)
    assert node.connections == 0


@pytest.mark.parametrize("proxy", ["socks5"], indirect=True)
class TestSocks:
    async def test_the_proxy_resolves_the_name(self, ask, serve, proxy, monkeypatch):
        proxy.open_ports.append(port := serve().port)
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("socks5://", f"SOCKS5H://{LOGIN}"))
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.delenv(name, raising=False)
        connect(f"http://node.test:{port}")
        assert (await ask()).answer == "hi"
        assert b"node.test" in proxy.requests[0]

    async def test_a_node_that_the_proxy_cannot_reach(self, ask, proxy):
        connect(dead_url(), proxy=proxy.url.replace("//", f"//{LOGIN}"))
        with pytest.raises(RemoteUnavailableError, match="CONNECTION_REFUSED"):
            await ask()

    async def test_the_extra_is_named(self, ask, proxy, monkeypatch):
        monkeypatch.setitem(sys.modules, "socksio", None)
        connect(dead_url(), proxy=proxy.url)
        with pytest.raises(ConfigurationError, match=r"\[socks\]"):
            await ask()


async def test_an_https_proxy_has_its_certificate_checked(ask, serve, tls):
    proxy = serve(http_proxy, tls=tls)
    connect(dead_url(), proxy=proxy.url)
    with pytest.raises(RemoteUnavailableError, match="certificate"):
        await ask()
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("no_proxy", "exempt"),
    [
        ("localhost,*", True),
        (" * ", True),
        ("http://api.node.test", True),
        ("HTTP://API.node.test:{port}/", True),
        ("all://*.node.test", True),
        ("http://", True),
        ("*.node.test", True),
        ("node.test", True),
        ("other.test, .node.test", True),
        ("api.node.test:{port}", True),
        ("https://api.node.test", False),
        ("http://api.node.test:1", False),
        ("http://node.test", False),
        ("*ode.test", False),
        ("ode.test,,", False),
        ("10.0.0.0/8,::1", False),
    ],
)
async def test_no_proxy_is_read_as_httpx_reads_it(mode, serve, monkeypatch, no_proxy, exempt):
    node, proxy = serve(), serve()
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", no_proxy.format(port=node.port))
    await mode.client(f"http://api.node.test:{node.port}").agents.run("a", "hi")
    assert len(node.requests) == exempt
    assert len(proxy.requests) == (not exempt)
