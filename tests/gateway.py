"""A reverse proxy on loopback that serves the app under a path prefix and returns 404 for other paths."""

import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.proxy import run_app_in_thread

PATH_PREFIX = "/home/casts"


@contextmanager
def run_app_behind_gateway(data_directory, strips_prefix, **settings):
    """Yield a client for the app and the gateway's public URL. The gateway does not forward the Host header."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _GatewayHandler) as gateway:
        public_url = f"http://127.0.0.1:{gateway.server_port}{PATH_PREFIX}"
        with run_app_in_thread(data_directory, base_url=public_url, **settings) as proxy:
            gateway.upstream_port, gateway.stripped_prefix = proxy.base_url.port, PATH_PREFIX * strips_prefix
            threading.Thread(target=gateway.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield proxy, public_url
            finally:
                gateway.shutdown()


class _GatewayHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(PATH_PREFIX):
            return self.send_error(404)
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        headers = {name: value for name, value in self.headers.items() if name != "Host"}
        with closing(HTTPConnection("127.0.0.1", self.server.upstream_port)) as upstream:
            upstream.request(self.command, self.path.removeprefix(self.server.stripped_prefix) or "/", body, headers)
            response = upstream.getresponse()
            self.send_response_only(response.status)
            for name, value in response.getheaders():
                if name.lower() != "transfer-encoding":  # read() has decoded the chunks.
                    self.send_header(name, value)
            self.end_headers()
            return self.wfile.write(response.read())

    do_POST = do_GET  # noqa: N815

    def log_message(self, *_):
        pass
