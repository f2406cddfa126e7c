"""Resolve URLs, and normalise them by removing tracking prefixes and tokens."""

import re
from functools import lru_cache
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

MEDIA_TYPES = {
    "aac": "audio/aac",
    "aif": "audio/aiff",
    "aiff": "audio/aiff",
    "flac": "audio/flac",
    "m4a": "audio/mp4",
    "m4b": "audio/mp4",
    "mp2": "audio/mpeg",
    "mp3": "audio/mpeg",
    "oga": "audio/ogg",
    "ogg": "audio/ogg",
    "opus": "audio/ogg",
    "wav": "audio/wav",
    "wma": "audio/x-ms-wma",
    "avi": "video/x-msvideo",
    "m4v": "video/x-m4v",
    "mkv": "video/x-matroska",
    "mov": "video/quicktime",
    "mp4": "video/mp4",
    "ogv": "video/ogg",
    "webm": "video/webm",
    "wmv": "video/x-ms-wmv",
}
INDIRECT_EXTENSIONS = {"m3u", "m3u8", "mpd", "pls", "torrent"}
CREDENTIAL_NAME = re.compile(
    r"auth(?!or$)|token|secret|pass|pwd|sig|session|jwt|hash|access|credential|licen[sc]e|subscri|member"
    r"|key$|^(?:code|e?mail|login|pin|pw|uid|user(?:_?id|name)?)$",
    re.IGNORECASE,
)

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*:")
_TRACKING_PREFIX = re.compile(rf".*/(?=(?:[\w-]++\.)++(?!(?:{'|'.join(MEDIA_TYPES)})/)[a-z]{{2,}}/)")
_EPISODE_PARAMETER = re.compile(r"(?:ep|episode|file|media|audio|item|track|gu)?[_-]?(?:id|name)?=", re.I)
_VOLATILE_PARAMETER = re.compile(r"expir|^(?:exp|ts?|time|timestamp|updated|policy|key-pair-id|utm_.*)$", re.I)


def split_url(url: str) -> SplitResult:
    try:
        return urlsplit(url)
    except ValueError:
        return urlsplit("")


def is_http_url(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def resolve_url(reference: str, base_url: str) -> str:
    if _SCHEME.match(reference):
        return reference
    try:
        return urljoin(base_url, reference)
    except ValueError:
        return reference


def inherit_credentials(feed_url: str, url: str) -> str:
    """Copy the Basic credentials of `feed_url` to a same-origin `url`, as hosts expect clients to do."""
    if "@" not in feed_url:
        return url
    feed_parts, url_parts = split_url(feed_url), split_url(url)
    is_same_origin = (url_parts.scheme, url_parts.netloc.lower()) == (feed_parts.scheme, get_host(feed_parts))
    return url_parts._replace(netloc=feed_parts.netloc).geturl() if is_same_origin else url


def get_host(url_parts: SplitResult) -> str:
    return url_parts.netloc.rpartition("@")[2].lower()


def normalise_url(url: str) -> str:
    """Return `url` without its scheme, userinfo, fragment and trailing slash."""
    url_parts = split_url(url)
    return get_host(url_parts) + url_parts.path.rstrip("/") + (f"?{url_parts.query}" if url_parts.query else "")


def get_extension(url: str) -> str:
    path = url.partition("#")[0].partition("?")[0].partition("//")[2].partition("/")[2]
    _, dot, suffix = path.rpartition("/")[2].rpartition(".")
    return suffix.lower() if dot else ""


def is_media_url(url: str) -> bool:
    suffix = get_extension(url)
    return suffix in MEDIA_TYPES or suffix in INDIRECT_EXTENSIONS


@lru_cache(maxsize=4096)  # Rewriting a feed and matching its episodes look up each URL three times.
def get_file_key(url: str) -> str:
    """Return the identity key of `url`: its host and path without tracking prefixes, and its episode parameters."""
    path, _, query = url.partition("#")[0].partition("?")
    authority, slash, path = path.partition("//")[2].partition("/")
    path = authority.rpartition("@")[2].lower() + slash + unquote(path)
    if prefix := _TRACKING_PREFIX.match(path):
        path = path[prefix.end() :]
    if query:
        should_keep = _EPISODE_PARAMETER.match if is_media_url(url) else _is_stable_parameter
        query = "&".join(sorted(filter(should_keep, query.split("&"))))
    return path.rstrip("/") + (f"?{query}" if query else "")


def get_file_name(file_key: str) -> str:
    path, separator, query = file_key.partition("?")
    return path.rpartition("/")[2] + separator + query


def _is_stable_parameter(parameter: str) -> bool:
    key = parameter.partition("=")[0]
    return not (CREDENTIAL_NAME.search(key) or _VOLATILE_PARAMETER.search(key))
