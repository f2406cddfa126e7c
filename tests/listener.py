"""A podcast app's download, read in a background thread so that a test can inspect the partial body."""

import threading
from typing import Self

import httpx2

from tests.proxy import wait_until


class StreamingDownload:
    def __init__(self, proxy, episode, first_byte=0):
        self.body = bytearray()
        self.error = None
        self._is_closing = False
        request = proxy.listener.build_request("GET", episode["audio_url"], headers={"Range": f"bytes={first_byte}-"})
        self.response = proxy.listener.send(request, stream=True).raise_for_status()
        self._thread = threading.Thread(target=self._read_body, daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_):
        self._is_closing = True
        self._thread.join(30)

    def wait_for_bytes(self, byte_count):
        wait_until(lambda: len(self.body) >= byte_count)

    def wait_for_body(self):
        self._thread.join(120)
        if self.error:
            raise self.error
        assert len(self.body) == int(self.response.headers["Content-Length"])
        return bytes(self.body)

    def _read_body(self):
        try:
            for chunk in self.response.iter_raw():
                self.body += chunk
                if self._is_closing:
                    break
        except httpx2.TransportError as error:
            self.error = error
        finally:
            self.response.close()
