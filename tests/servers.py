"""Servers on loopback that keep count of what they send, and misbehave on request: HTTP, WebHDFS and S3."""

import contextlib
import hashlib
import json
import logging
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

# Set before anything imports boto, so that nothing looks for credentials or a proxy elsewhere.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    no_proxy="127.0.0.1",
)
for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN"):
    os.environ.pop(name, None)


class Traffic:
    """The requests that a server has had, the bytes of files that it has sent, and the bodies it is to cut."""

    def reset(self):
        self.requests = []
        self.body_sizes = []
        self.on_request = lambda: None
        self.cuts = iter(())  # For each body in turn, after how many bytes the connection drops.

    @property
    def sent(self):
        return sum(self.body_sizes)

    def cut(self, body):
        body = body[: next(self.cuts, None)]
        self.body_sizes.append(len(body))
        return body


@contextlib.contextmanager
def running(server):
    server.socket.listen(128)  # With the default of 5, a burst of connections would wait a second to try again.
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield f"127.0.0.1:{server.server_address[1]}"
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site, url = self.server.site, urlsplit(self.path)
        site.requests.append(self.path)
        site.on_request()
        if status := next(site.statuses, None):
            return self.answer(status, b"trouble\n")
        site.serve(self, unquote(url.path), url.query)

    def handle(self):
        with contextlib.suppress(ConnectionError):  # A reader may hang up at any time.
            super().handle()

    def answer(self, status, body=b"", headers=(), framing="length", cut=lambda body: body):
        sent = cut(body)  # Before the client hears anything, so that a test sees it counted.
        self.send_response(status)
        framings = {"length": {"Content-Length": len(body)}, "chunked": {"Transfer-Encoding": "chunked"}}
        for name, value in {**framings.get(framing, {"Connection": "close"}), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection |= len(sent) < len(body)
        if framing == "chunked":
            sent = b"%x\r\n%b\r\n" % (len(sent), sent) * bool(sent) + b"0\r\n\r\n" * (len(sent) == len(body))
        self.wfile.write(sent)

    def log_message(self, *_):
        pass


class Site(Traffic):
    options = None

    def __init__(self, scheme):
        self._scheme = scheme
        self.files = {}
        self.reset()

    def reset(self):
        super().reset()
        self.statuses = iter(())  # Errors to answer the next requests with.

    @contextlib.contextmanager
    def started(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.site = self
        with running(server) as self.address:
            self.url = f"{self._scheme}://{self.address}"
            yield self

    def put(self, name, data):
        self.files[f"/{name}"] = data
        return f"{self.url}/{name}"

    def delete(self, name):
        del self.files[f"/{name}"]

    def names_in(self, directory):
        prefix = directory.rstrip("/") + "/"
        return sorted({path[len(prefix) :].partition("/")[0] for path in self.files if path.startswith(prefix)})


class WebSite(Site):
    ranges = True
    longest_range = 2**62
    framing = "length"  # Or "chunked", or "close".
    etags = True
    redirects = True  # From a directory's name to its page.
    authorization = query = None  # What a request must have, if anything.

    def __init__(self):
        super().__init__("http")
        self.headers = {}

    def serve(self, handler, path, query):
        if self.authorization not in (None, handler.headers["Authorization"]) or self.query not in (None, query):
            return handler.answer(403)
        data = self.files.get(f"{path}?{query}", self.files.get(path))
        if data is None:
            return self._index(handler, path)
        headers = {**self.headers, **({"ETag": f'"{hashlib.md5(data).hexdigest()}"'} if self.etags else {})}
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", handler.headers["Range"] or "")
        if not (wanted and self.ranges):
            return handler.answer(200, data, headers, self.framing, self.cut)
        start = int(wanted[1])
        if not (body := data[start : min(int(wanted[2]) + 1, start + self.longest_range)]):
            return handler.answer(416, b"", {"Content-Range": f"bytes */{len(data)}"})
        headers.setdefault("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(data)}")
        handler.answer(206, body, headers, self.framing, self.cut)

    def _index(self, handler, path):
        if not (names := self.names_in(path)):
            return handler.answer(404)
        if not path.endswith("/"):
            return handler.answer(301, b"", {"Location": quote(path) + "/"}) if self.redirects else handler.answer(404)
        names = [name + "/" * (path + name not in self.files) for name in names]
        links = "".join(f'<a href="{link}">.</a>' for link in ["../", "?C=N", "/", *map(quote, names)])
        handler.answer(200, links.encode(), {"Content-Type": "text/html"}, self.framing, self.cut)


class WebHdfs(Site):
    """A NameNode and a DataNode in one, after Hadoop's WebHDFS.md. Block `n` is on nodes `n` and `n + 1`."""

    block_size = 1 << 20
    locates = True
    datanode_status = 200

    def __init__(self):
        super().__init__("webhdfs")
        self._clock = 0
        self._stamps = {}

    def put(self, name, data, keep_id=False):
        self._clock += 1
        file_id = self._stamps[f"/{name}"]["fileId"] if keep_id else 16385 + self._clock
        self._stamps[f"/{name}"] = {"fileId": file_id, "modificationTime": self._clock}
        return super().put(name, data)

    def serve(self, handler, path, query):
        path, asked = path.removeprefix("/webhdfs/v1"), dict(parse_qsl(query))
        operation, data = asked["op"], self.files.get(path)

        def reply(value, status=200):
            handler.answer(status, json.dumps(value).encode(), {"Content-Type": "application/json"})

        def fail(status, exception, message):
            reply({"RemoteException": {"exception": exception, "message": message}}, status)

        if data is None and not self.names_in(path):
            fail(404, "FileNotFoundException", f"File does not exist: {path}")
        elif operation == "GETFILESTATUS":
            reply({"FileStatus": self._status(path, "")})
        elif operation == "LISTSTATUS":
            statuses = [self._status(f"{path.rstrip('/')}/{name}", name) for name in self.names_in(path)]
            reply({"FileStatuses": {"FileStatus": statuses}})
        elif operation == "GETFILEBLOCKLOCATIONS" and self.locates:
            blocks = [self._block(offset, len(data)) for offset in range(0, len(data), self.block_size)]
            reply({"BlockLocations": {"BlockLocation": blocks}})
        elif operation != "OPEN":
            fail(400, "IllegalArgumentException", f'Invalid value for webhdfs parameter "op": {operation}')
        elif "namenoderpcaddress" not in asked:
            handler.answer(307, b"", {"Location": f"http://{self.address}{handler.path}&namenoderpcaddress=here"})
        elif (offset := int(asked["offset"])) > len(data):
            fail(403, "IOException", f"Offset={offset} out of the range")
        elif self.datanode_status != 200:
            fail(self.datanode_status, "IOException", "Could not obtain block")
        else:
            handler.answer(200, data[offset : offset + int(asked["length"])], cut=self.cut)

    def _status(self, path, suffix):
        if path not in self.files:
            return {"pathSuffix": suffix, "type": "DIRECTORY", "length": 0, "blockSize": 0, "modificationTime": 0}
        sizes = {"length": len(self.files[path]), "blockSize": self.block_size}
        return {"pathSuffix": suffix, "type": "FILE", **sizes, **self._stamps[path]}

    def _block(self, offset, size):
        nodes = [offset // self.block_size + replica for replica in range(2)]
        return {
            "offset": offset,
            "length": min(self.block_size, size - offset),
            "hosts": [f"node{node}" for node in nodes],
            "topologyPaths": [f"/rack{node % 2}/node{node}:9866" for node in nodes],
        }


class S3(Traffic):
    """moto's server, with one bucket."""

    url = "s3://bucket"

    @contextlib.contextmanager
    def started(self):
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.moto_server.werkzeug_app import create_backend_app
        from moto.s3.models import s3_backends
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._app = create_backend_app("s3")
        self._backend = s3_backends[DEFAULT_ACCOUNT_ID]["global"]
        self._bucket = self._backend.create_bucket("bucket", "us-east-1")
        self.clear()
        with running(make_server("127.0.0.1", 0, self._serve, threaded=True)) as self.address:
            self.options = {"endpoint_url": f"http://{self.address}"}
            yield self

    def clear(self):
        self.reset()
        self.refused = ()  # How the requests begin that are answered with status 403.
        self._bucket.keys.clear()

    def _serve(self, environ, start_response):
        self.requests.append(request := f"{environ['REQUEST_METHOD']} {environ['RAW_URI']}")
        self.on_request()
        if request.startswith(self.refused):
            start_response("403 Forbidden", [("Content-Length", "0")])
            return []
        body = b"".join(self._app(environ, start_response))
        return [self.cut(body) if "HTTP_RANGE" in environ else body]

    def put(self, name, data):
        self._backend.put_object("bucket", name, data)
        return f"{self.url}/{name}"

    def delete(self, name):
        self._backend.delete_object("bucket", name)
