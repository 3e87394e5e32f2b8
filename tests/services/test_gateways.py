"""Through a real nginx and a real forward proxy."""

import contextlib

import pytest

from astromesh_adk import Agent, RemoteError, RemoteUnavailableError, connect, remote
from tests.support.processes import service
from tests.support.server import reserved_port

KEY = "ask-0123456789"
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off; gzip on; gzip_types application/json; gzip_proxied any;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; scgi_temp_path .; uwsgi_temp_path .;
    server {
        listen 127.0.0.1:%(port)s ssl;
        ssl_certificate server.pem; ssl_certificate_key server.pem;
        location /team/ {
            if ($http_x_api_key != "%(key)s") { return 401; }
            if ($http_authorization != "Bearer %(key)s") { return 401; }
            if ($http_x_tenant != "acme") { return 403; }
            proxy_pass %(node)s/;
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
        }
    }
}
"""


@pytest.fixture
def gateway(node, authority, tmp_path):
    port = reserved_port()
    certificate = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    certificate.write_to_path(tmp_path / "server.pem")
    (tmp_path / "nginx.conf").write_text(NGINX % {"port": port, "key": KEY, "node": node.url})
    with service(["nginx", "-p", tmp_path, "-c", "nginx.conf"], port):
        yield f"https://127.0.0.1:{port}/team/"


@pytest.fixture
def options(ca_file):
    return {"verify": ca_file, "headers": {"X-Tenant": "acme"}}


@pytest.fixture
def proxy(tmp_path):
    port = reserved_port()
    (config := tmp_path / "proxy.conf").write_text(
        f"Port {port}\nListen 127.0.0.1\nBasicAuth me s3cret\n"
    )
    with service(["tinyproxy", "-d", "-c", config], port):
        yield f"http://me:s3cret@127.0.0.1:{port}"


@pytest.mark.parametrize("how", ["connect", "remote", "bind"])
async def test_a_private_authority_a_prefix_and_a_key(ask, gateway, options, how):
    agent = Agent("two words")
    scope = {"connect": connect, "remote": remote, "bind": agent.bind}[how](gateway, KEY, **options)
    with scope or contextlib.nullcontext():
        result = await ask("hi", agent)
    assert (result.answer, result.metadata["remote"]) == ("You said: hi", gateway.rstrip("/"))


async def test_the_node_client(mode, gateway, options, proxy):
    async with mode.client(gateway, KEY, proxy=proxy, **options) as client:
        assert "echo" in [agent.name for agent in await client.agents.list()]


async def test_the_gateways_refusals(ask, gateway, options):
    connect(gateway, "wrong", **options)
    with pytest.raises(RemoteError, match="401 Authorization Required"):
        await ask()
    connect(gateway, KEY)
    with pytest.raises(RemoteUnavailableError, match="certificate"):
        await ask()


@pytest.mark.parametrize("secure", [True, False])
async def test_a_forward_proxy(ask, node, gateway, options, proxy, secure, monkeypatch):
    async def passes(**more):
        connect(gateway if secure else node.url, KEY, **options, **more)
        try:
            return (await ask()).answer == "You said: hi"
        except RemoteError as error:
            assert "s3cret" not in str(error)
            return False

    # Where the wrong password fails a call, that call went to the proxy.
    wrong = proxy.replace("me:", "nobody:")
    assert await passes(proxy=proxy)
    assert not await passes(proxy=wrong)
    monkeypatch.delenv("no_proxy")
    for variable in ("ALL_PROXY", "https_proxy" if secure else "http_proxy"):
        monkeypatch.setenv(variable, proxy)
        assert await passes()
        monkeypatch.setenv(variable, wrong)
        assert not await passes()
    assert await passes(proxy=False)
    for exempt in ("127.0.0.1", "example.com, 127.0.0.0/8", "*"):
        monkeypatch.setenv("NO_PROXY", exempt)
        assert await passes()
