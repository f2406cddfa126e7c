"""Log formatting. Secrets are redacted here, so that library messages and tracebacks are covered too."""

import logging
import re

_URL = re.compile(r"""(\b[a-z][a-z0-9+]{1,9}://)(?:[^/\s]*@)?([^/?#\s'"]*)[^\s'"]*""")
_TOKEN = re.compile(r"""(/[frs]/|Bearer )[^\s'"]{8,}""")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class _RedactingFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        """Replace control characters, so that untrusted text in `record` cannot inject a log line."""
        return _CONTROL_CHARACTER.sub(" ", super().formatMessage(record)).rstrip()

    def format(self, record: logging.LogRecord) -> str:
        return _TOKEN.sub(r"\1...", _URL.sub(r"\1\2", super().format(record)))


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(handlers=[handler])
    # Other libraries stay at WARNING: httpx2 would log every request.
    logging.getLogger("skipcast").setLevel(logging.INFO)
