"""Identify the secret parts of a feed's URL, and find them in the publisher's content.

The userinfo and parameters such as `auth` are always secret. A random string elsewhere in the URL may be a
subscriber's token or a show's public id, and counts as secret unless the feed uses it as an id.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Iterable, Iterator
from typing import Self
from urllib.parse import SplitResult, unquote

from skipcast.app.rss import urls
from skipcast.app.rss.elements import Element, get_attributes, get_children, get_first_text, get_tag_name

_REDACTED = "[hidden]"
_PUBLIC_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{24}|c[0-9a-z]{24}", re.I)
_PRIVATE_KEYWORD = re.compile(
    r"access|auth|keys?|members?|personal|premium|private|secrets?|subscribers?|supercast|tokens?", re.I
)
_GENERIC_SEGMENTS = {"download", "episodes", "podcasts"}
ARTWORK_ELEMENTS = ("itunes:image", "image", "media:thumbnail", "logo", "icon")  # In order of preference.


class Credentials:
    def __init__(self, patterns: list[str], has_secret: bool = False) -> None:
        self.patterns, self.is_private = patterns, has_secret
        self._regexes = list(map(re.compile, patterns))

    @classmethod
    def _from_urls(cls, feed_urls: Iterable[str], is_public: Callable[[str], bool]) -> Self:
        secrets: set[str] = set()
        patterns: set[str] = set()
        has_secret = False
        for url_parts in map(urls.split_url, feed_urls):
            tokens = _find_tokens(url_parts)
            definite_secrets = {
                *_iter_userinfo_secrets(url_parts),
                *_iter_query_secrets(url_parts),
            } or _find_path_secrets(url_parts, tokens)
            has_secret |= bool(definite_secrets)
            secrets |= definite_secrets | {token for token in tokens if not is_public(token)}
            if tokens:
                patterns.add(_build_secret_pattern(urls.normalise_url(url_parts.geturl())) + r"(?!/?[\w-]|\.\w)")
        patterns.update(map(_build_secret_pattern, secrets))
        return cls(sorted(patterns, key=lambda pattern: (-len(pattern), pattern)), has_secret)

    @classmethod
    def from_url(cls, url: str, *, trust_ids: bool) -> Self:
        """Derive credentials without the feed. With `trust_ids`, a token in the format of a public id is not secret."""
        return cls._from_urls([url], lambda token: trust_ids and bool(_PUBLIC_ID.fullmatch(token)))

    @classmethod
    def from_feed(cls, channel: Element, feed_urls: list[str]) -> Self:
        return cls._from_urls(feed_urls, lambda token: _is_used_as_id(token, channel, feed_urls))

    def matches_text(self, text: str) -> bool:
        return bool(self._regexes) and any(regex.search(text) for regex in self._regexes)

    def redact_text(self, text: str) -> str:
        for regex in self._regexes:
            text = regex.sub(_REDACTED, text)
        return text

    def strip_from_url(self, url: str) -> str | None:
        """Return `url` without its userinfo and secret parameters, or None if another component has a secret."""
        if not self.matches_text(url):
            return url
        url_parts = urls.split_url(url)
        query = "&".join(parameter for parameter in url_parts.query.split("&") if not self.matches_text(parameter))
        stripped_url = url_parts._replace(netloc=urls.get_host(url_parts), query=query).geturl()
        return None if self.matches_text(stripped_url) else stripped_url or None


def is_private_url(url: str) -> bool:
    """Return whether `url` definitely contains credentials."""
    return Credentials.from_url(url, trust_ids=True).is_private


def _iter_userinfo_secrets(url_parts: SplitResult) -> Iterator[str]:
    user, password = unquote(url_parts.username or ""), unquote(url_parts.password or "")
    if user or password:
        yield f"{user}:{password}" if password else f"{user}@"
        yield b64encode(f"{user}:{password}".encode()).decode()
    if _is_distinctive_secret(password or user):
        yield password or user
    if _is_distinctive_secret(user) and not user.isalpha():
        yield user


def _iter_query_secrets(url_parts: SplitResult) -> Iterator[str]:
    for parameter in url_parts.query.split("&"):
        key, _, value = map(unquote, parameter.partition("="))
        if value and urls.CREDENTIAL_NAME.search(key):
            yield value if _is_distinctive_secret(value) else f"{key}={value}"


def _find_path_secrets(url_parts: SplitResult, tokens: list[str]) -> set[str]:
    """Return the last of `tokens` if `url_parts` has a keyword such as `private`. Earlier tokens are show ids."""
    segments = [segment.partition(".")[0] for segment in unquote(url_parts.path).split("/")]
    if not any(map(_PRIVATE_KEYWORD.fullmatch, [*urls.get_host(url_parts).split(".")[:-1], *segments])):
        return set()
    candidates = [
        segment for segment in segments if not (_PRIVATE_KEYWORD.fullmatch(segment) or segment in _GENERIC_SEGMENTS)
    ]
    return set(tokens[-1:] or filter(_is_distinctive_secret, candidates))


def _find_tokens(url_parts: SplitResult) -> list[str]:
    return list(filter(_is_random_token, re.split(r"[/?&=.;,:]", unquote(f"{url_parts.path}?{url_parts.query}"))))


def _is_random_token(text: str) -> bool:
    """Return whether `text` is a token, not a slug, from its alternations between digits, upper case and lower case."""
    return bool(re.fullmatch(r"[0-9a-fA-F-]{16,}", text)) or any(
        len(re.findall(r"\d+", substring)) >= 2 or len(re.findall(r"[a-z][A-Z][a-z]?[A-Z\d]", substring)) >= 2
        for substring in re.findall(r"[A-Za-z0-9]{10,}", text)
    )


def _is_distinctive_secret(secret: str) -> bool:
    """Return whether `secret` can be redacted everywhere. Redacting `news` or `1` would corrupt the text."""
    return len(secret) >= (8 if secret.isalpha() else 6)


def _is_used_as_id(token: str, channel: Element, feed_urls: list[str]) -> bool:
    """Return whether `channel` uses `token` as a public id.

    Artwork on another host is shared by all listeners. Other occurrences count only in a feed without `itunes:block`.
    """
    feed_hosts = {urls.get_host(urls.split_url(url)) for url in feed_urls}
    is_public_feed = get_first_text(get_children(channel), "itunes:block").lower() not in ("yes", "true")
    may_be_public_id = is_public_feed and bool(_PUBLIC_ID.fullmatch(token))
    if may_be_public_id and any("/public/" in url and token in url for url in feed_urls):
        return True
    for element in channel.iter():
        if (element_name := get_tag_name(element)) in ARTWORK_ELEMENTS:
            image_url = urls.split_url(urls.resolve_url(get_artwork_url(element), feed_urls[0]))
            is_other_host = urls.get_host(image_url) not in feed_hosts
            if token in image_url.path and (may_be_public_id or is_other_host):
                return True
            if token in image_url.query and may_be_public_id and is_other_host:
                return True
        elif may_be_public_id and element_name.endswith("id") and token in (element.text or ""):
            return True
    return False


def get_artwork_url(element: Element) -> str:
    attributes = get_attributes(element)
    return (attributes.get("href") or attributes.get("url") or element.findtext("url") or element.text or "").strip()


def _build_secret_pattern(secret: str) -> str:
    """Return a regex for `secret` verbatim, percent-encoded any number of times, or HTML-escaped."""
    return "".join(char if char.isascii() and char.isalnum() else _build_char_pattern(char) for char in secret)


def _build_char_pattern(char: str) -> str:
    percent_pattern = "".join(f"%(?:25)*{byte:02x}" for byte in char.encode())
    entity_pattern = {"&": "&amp;|", "'": "&apos;|", '"': "&quot;|", " ": r"\+|", "+": "%20|"}.get(char, "")
    return f"(?i:{entity_pattern}{percent_pattern}|&#0*{ord(char)};|&#x0*{ord(char):x};|{re.escape(char)})"
