"""A publisher's web server on loopback, which can throttle, stall, disconnect or omit Content-Length."""

import hashlib
import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.sax.saxutils import escape, quoteattr


@dataclass
class CannedResponse:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    rate: float | None = None  # Bytes per second.
    has_length: bool = True
    pause_at: int | None = None  # The byte offset at which sending blocks until `resume` is set.
    disconnects: bool = False  # Whether to close the connection after the pause.
    resume: threading.Event = field(default_factory=threading.Event)


class FakeHost(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, bind_address="127.0.0.1", ssl_context=None):
        super().__init__((bind_address, 0), _HostHandler)
        if ssl_context:
            self.socket = ssl_context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if ssl_context else 'http'}://{bind_address}:{self.server_port}"
        self.responses = {}
        self.requests = []
        self.posted_json = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        for response in self.responses.values():
            response.resume.set()
        self.shutdown()
        self.server_close()

    def set_response(self, path, body=b"", **options):
        self.responses[path] = CannedResponse(body, **options)
        return self.url + path

    def get_request_headers(self, path):
        """Return the headers of each request for `path`, ignoring query strings."""
        return [headers for request_target, headers in self.requests if request_target.partition("?")[0] == path]

    def publish_feed(self, *audio_files, path="/feed.xml", **options):
        """Serve `audio_files`, oldest first, at /{index}.mp3 and their feed at `path`. Return the feed URL."""
        urls = [self.set_response(f"/{index}.mp3", body, **options) for index, body in enumerate(audio_files)]
        return self.set_response(path, make_feed_xml(*(make_item_xml(index, url) for index, url in enumerate(urls))))

    def publish_show(self, title, audio, path=None, **options):
        """Serve a feed with `audio` as its only episode at unique paths. Return the feed URL."""
        path_stem = f"/{len(self.responses)}"
        url = self.set_response(path or f"{path_stem}.mp3", audio, **options)
        return self.set_response(f"{path_stem}.xml", make_feed_xml(make_item_xml(0, url), title=title))


def make_megaphone_headers(*ads):
    """Return Megaphone's header for `ads`, as (start, end) seconds, in an MP3 with frames of 288 bytes and 36 ms."""
    slot_fields = [
        f"a#{288 * round(end / 0.036) - 1}#mid#1#{288 * round(start / 0.036)}#b#false#false" for start, end in ads
    ]
    return {"x-megaphone-payload-2": ",".join(slot_fields) + "@e1#64000#0"}


def make_item_xml(index, url, guid=None, media_type="audio/mpeg", extra_xml=""):
    return (
        f"<item><title>Episode {index}</title><guid>{escape(guid or f'guid-{index}')}</guid>"
        f"<pubDate>{formatdate(1_700_000_000 + index * 86_400)}</pubDate>"
        f'<enclosure url={quoteattr(url)} type="{media_type}" length="1"/>{extra_xml}</item>'
    )


def make_feed_xml(*items, extra_xml="", title="The Garden Hour"):
    return (
        '<rss version="2.0" xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd">'
        f"<channel><title>{title}</title>{extra_xml}{''.join(reversed(items))}</channel></rss>"
    ).encode()


class _HostHandler(BaseHTTPRequestHandler):
    server: FakeHost

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        response = self.server.responses.get(self.path.partition("?")[0], CannedResponse(status=404))
        etag = f'"{hashlib.sha256(response.body).hexdigest()[:16]}"'
        is_unchanged = response.status == 200 and self.headers["If-None-Match"] == etag
        body = b"" if is_unchanged else response.body
        length_header = {"Content-Length": str(len(body))} if response.has_length else {}
        with suppress(ConnectionError):
            self.send_response(304 if is_unchanged else response.status)
            for name, value in ({"ETag": etag} | length_header | response.headers).items():
                self.send_header(name, value)
            self.end_headers()
            self._send_body(body[: response.pause_at], response.rate)
            if response.pause_at is not None and response.resume.wait(120) and not response.disconnects:
                self._send_body(body[response.pause_at :], response.rate)

    def do_HEAD(self):
        self.send_error(404)

    def do_POST(self):
        self.server.posted_json.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.do_GET()

    def _send_body(self, body, bytes_per_second):
        chunk_bytes = int(bytes_per_second / 20) if bytes_per_second else 1 << 20
        for start in range(0, len(body), chunk_bytes):
            self.wfile.write(body[start : start + chunk_bytes])
            time.sleep(0.05 if bytes_per_second else 0)

    def log_message(self, *_):
        pass
