"""Compute the replacement for each URL in a proxied feed."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from html import escape

from skipcast.app.rss import urls
from skipcast.app.rss.credentials import Credentials
from skipcast.app.rss.parser import ParsedEntry
from skipcast.app.rss.placeholders import make_placeholder

_URL = re.compile(r"""https?://[^\s"'<>]*[^\s"'<>.,;:!?)\]]""")
_TAG = re.compile(r"<(/?[a-zA-Z]++)[^<>]*+>")
# A bare `href="bit.ly/show"` is usually an absolute URL without its scheme, not a relative URL.
_RELATIVE_LINK = re.compile(r"""(\shref=["']?+(?=\.{0,2}/)|\ssrc=["']?+)([^\s"'<>]++)""", re.IGNORECASE)
_NON_RELATIVE_REFERENCE = re.compile(r"https?:|#|\{|www\.|[\w.@-]+\.(?:com|org|net|fm|io)\b|$")

# An iframe's content is unknown, and is usually the host's embedded player.
PLAYER_TAGS = {"audio", "embed", "iframe", "object", "param", "source", "track", "video"}
# These patterns match lower-case text. Separate literal prefixes are several times faster than one alternation.
_REWRITABLE_MARKUP = [
    re.compile(f"<(?:{'|'.join(sorted(PLAYER_TAGS))})"),
    *(re.compile(f"""{attribute}=["']?+(?!https?:)""") for attribute in ("href", "src")),
]


def make_absolute_url(reference: str, base_url: str) -> str:
    return reference if _NON_RELATIVE_REFERENCE.match(reference) else urls.resolve_url(reference, base_url)


class UrlRewriter:
    def __init__(self, entries: Sequence[ParsedEntry], feed_urls: Iterable[str], credentials: Credentials) -> None:
        self._credentials = credentials
        self._feed_locations = set(map(urls.normalise_url, feed_urls)) - {""}
        self._feed_hosts = {location.partition("/")[0].partition("?")[0] for location in self._feed_locations}
        self._audio_urls: dict[str, str] = {}
        self._audio_stems: set[tuple[str, str]] = set()
        self._sanitise_url_cached = cache(self._sanitise_url)
        self._may_rewrite_url_cached = cache(self._may_rewrite_url)
        for index, entry in reversed(list(enumerate(entries))):
            for media_file in entry.media_files:
                file_key = urls.get_file_key(media_file.url)
                self._audio_urls[file_key] = make_placeholder("audio", index)
                self._audio_stems.add((self._audio_urls[file_key], _get_file_stem(file_key)))

    def rewrite_field_url(self, url: str) -> str | None:
        """Return `url` without credentials, or None if `url` refers to media or the feed, or still has a secret."""
        if urls.is_media_url(url) or urls.get_file_key(url) in self._audio_urls:
            return None
        return self._sanitise_url_cached(url)

    def rewrite_notes_url(self, url: str, audio_url: str) -> str | None:
        """Map `url` to a proxied audio URL if it refers to an episode. Links to unrelated audio are kept."""
        if (file_key := urls.get_file_key(url)) in self._audio_urls:
            return self._audio_urls[file_key]
        if urls.is_media_url(url) and (audio_url, _get_file_stem(file_key)) in self._audio_stems:
            return audio_url
        return self._sanitise_url_cached(url)

    def rewrite_notes(self, text: str, base_url: str, audio_url: str) -> str:
        """Rewrite the URLs in `text` (plain or HTML) of the episode at `audio_url`, and remove players and secrets."""
        is_html = "<" in text
        if not is_html and "://" not in text:
            return self._credentials.redact_text(text)
        if is_html and _has_rewritable_markup(text.lower()):
            text = _TAG.sub(lambda tag_match: _rewrite_tag(tag_match, base_url), text)
        if any(map(self._may_rewrite_url_cached, set(_URL.findall(text)))):
            text = _URL.sub(lambda match: self._replace_url(match[0], audio_url, is_html), text)
        return self._credentials.redact_text(text)

    def _may_rewrite_url(self, raw_url: str) -> bool:
        """Return whether `raw_url` refers to media, the feed or a secret. The result is the same for every episode."""
        url = raw_url.replace("&amp;", "&")
        return self.rewrite_field_url(url) != url

    def _replace_url(self, raw_url: str, audio_url: str, is_html: bool) -> str:
        url = raw_url.replace("&amp;", "&")
        rewritten_url = self.rewrite_notes_url(url, audio_url) or ""
        if rewritten_url == url:
            return raw_url
        return escape(rewritten_url) if is_html else rewritten_url

    def _sanitise_url(self, url: str) -> str | None:
        stripped_url = self._credentials.strip_from_url(url)
        if stripped_url is None or not any(host in url.lower() for host in self._feed_hosts):
            return stripped_url
        return (
            None if {urls.normalise_url(url), urls.normalise_url(stripped_url)} & self._feed_locations else stripped_url
        )


def _has_rewritable_markup(markup: str) -> bool:
    return any(pattern.search(markup) for pattern in _REWRITABLE_MARKUP)


def _rewrite_tag(tag_match: re.Match[str], base_url: str) -> str:
    if tag_match[1].lstrip("/").lower() in PLAYER_TAGS:
        return ""
    return _RELATIVE_LINK.sub(
        lambda link_match: link_match[1] + make_absolute_url(link_match[2], base_url), tag_match[0]
    )


def _get_file_stem(file_key: str) -> str:
    file_name, _, query = urls.get_file_name(file_key).partition("?")
    return f"{file_name.rpartition('.')[0] or file_name}?{query}"
