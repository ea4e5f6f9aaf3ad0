"""An S3 server on loopback. No test may reach any other address."""

import os
import socket
import threading
import uuid
from typing import NamedTuple

import pytest
from pyarrow import fs

KEY, SECRET = "AKIDDUMMYDUMMY", "dummy/secret+of-the-tests"


class Traffic:
    """Wraps moto's application. It logs each request, and refuses those that `refuses` picks."""

    def __init__(self, app):
        self.app, self.log, self.refuses = app, [], lambda request: False

    def __call__(self, environ, start_response):
        from werkzeug import Request, Response

        request = Request(environ)
        if self.refuses(request):
            request.get_data()
            body = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
            return Response(body, 403)(environ, start_response)
        body = b"".join(self.app(environ, start_response))
        self.log.append((request.method, request.path, len(body) * (request.method == "GET")))
        return [body]


class Bucket(NamedTuple):
    name: str
    endpoint: str
    filesystem: fs.FileSystem
    traffic: Traffic

    def url(self, key, user=""):
        settings = f"scheme=http&endpoint_override={self.endpoint}&region=us-east-1"
        return f"s3://{user}{self.name}/{key}?{settings}"

    def put(self, key, content):
        with self.filesystem.open_output_stream(f"{self.name}/{key}", None) as stream:
            stream.write(content)

    def get(self, key):
        return self.filesystem.open_input_file(f"{self.name}/{key}").read()

    def keys(self):
        found = self.filesystem.get_file_info(fs.FileSelector(self.name, recursive=True))
        return sorted(info.path.partition("/")[2] for info in found if info.is_file)


@pytest.fixture(scope="session")
def s3_server():
    from moto.server import DomainDispatcherApplication, create_backend_app
    from werkzeug.serving import make_server

    traffic = Traffic(DomainDispatcherApplication(create_backend_app))
    server = make_server("127.0.0.1", 0, traffic, threaded=True)
    server.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"127.0.0.1:{server.server_port}", traffic
    server.shutdown()


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty bucket. Its URLs and the environment both name the endpoint and the region."""
    endpoint, traffic = s3_server
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "EC2_METADATA_DISABLED": "true",
        "ENDPOINT_URL": f"http://{endpoint}",
        "REGION": "us-east-1",
        "DEFAULT_REGION": "us-east-1",
        "ACCESS_KEY_ID": KEY,
        "SECRET_ACCESS_KEY": SECRET,
        "CONFIG_FILE": os.devnull,
        "SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    filesystem = fs.S3FileSystem(
        access_key=KEY,
        secret_key=SECRET,
        region="us-east-1",
        scheme="http",
        endpoint_override=endpoint,
        allow_bucket_creation=True,
    )
    filesystem.create_dir(name := f"b{uuid.uuid4().hex[:12]}")
    yield Bucket(name, endpoint, filesystem, traffic)
    traffic.refuses = lambda request: False
