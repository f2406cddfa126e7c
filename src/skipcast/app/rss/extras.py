"""Parse an item's chapter and transcript elements, and render their proxied replacements."""

import re
from collections.abc import Iterator
from itertools import islice
from xml.sax.saxutils import quoteattr

from skipcast.app.rss import urls, values
from skipcast.app.rss.credentials import Credentials
from skipcast.app.rss.elements import NAMESPACES, Element, get_attributes, get_tag_name
from skipcast.app.rss.links import UrlRewriter
from skipcast.app.rss.model import EpisodeListing, Extras, TranscriptLink
from skipcast.app.rss.sources import has_pdf_type, resolve_reference
from skipcast.core.chapters import MAX_CHAPTERS, FeedChapter, retime_chapters
from skipcast.formats.captions import format_timecode

MAX_TRANSCRIPTS = 20

_TRANSCRIPT_TYPES = {
    "vtt": "text/vtt",
    "srt": "application/x-subrip",
    "json": "application/json",
    "html": "text/html",
    "txt": "text/plain",
}
_LANGUAGE_CODE = re.compile(r"[a-zA-Z]{2,3}(?:-[a-zA-Z0-9]{2,4}){0,2}")


def parse_extras(item: Element, feed_url: str, url_rewriter: UrlRewriter, credentials: Credentials) -> Extras:
    extras = Extras()
    for element in item.iterchildren("{*}chapters", "{*}transcript"):
        attributes = get_attributes(element)
        reference = attributes.get("url") or attributes.get("href")
        url = resolve_reference(reference, element, feed_url) if reference else ""
        if get_tag_name(element) == "psc:chapters":
            extras.psc = sorted(islice(_parse_psc_chapters(element, url_rewriter, credentials), MAX_CHAPTERS))
        elif get_tag_name(element) == "podcast:chapters" and urls.is_http_url(url):
            extras.chapters_url = url
        elif get_tag_name(element) == "podcast:transcript" and urls.is_http_url(url) and not has_pdf_type(element):
            extras.transcripts.append(_parse_transcript_link(url, attributes))
    del extras.transcripts[MAX_TRANSCRIPTS:]
    return extras


def render_extras(extras: Extras, listing: EpisodeListing) -> str:
    xml_fragments = []
    if extras.psc:
        retimed_chapters = retime_chapters(extras.psc, listing.time_mapping) if listing.time_mapping else extras.psc
        chapters_xml = "".join(map(_render_psc_chapter, retimed_chapters))
        xml_fragments.append(
            f'<psc:chapters xmlns:psc="{NAMESPACES["psc"]}" version="1.2">{chapters_xml}</psc:chapters>'
        )
    if extras.chapters_url or listing.has_chapters:
        xml_fragments.append(
            _render_link_element("chapters", f"{listing.attachments_url}/chapters.json", "application/json+chapters")
        )
    for index, (_, suffix, language_code, is_captions) in enumerate(extras.transcripts):
        extra_xml = f' language="{language_code}"' * bool(language_code) + ' rel="captions"' * is_captions
        url = f"{listing.attachments_url}/transcript-{index}.{suffix}"
        xml_fragments.append(_render_link_element("transcript", url, _TRANSCRIPT_TYPES[suffix], extra_xml))
    if listing.has_transcript:
        xml_fragments.append(
            _render_link_element("transcript", f"{listing.attachments_url}/transcript.vtt", _TRANSCRIPT_TYPES["vtt"])
        )
    return "".join(xml_fragments)


def _parse_psc_chapters(parent: Element, url_rewriter: UrlRewriter, credentials: Credentials) -> Iterator[FeedChapter]:
    for attributes in map(get_attributes, parent):
        if (start := values.parse_time_offset(attributes.get("start", ""))) is not None:
            references = attributes.get("href", ""), attributes.get("image", "")
            url, image_url = (
                (urls.is_http_url(reference) and url_rewriter.rewrite_field_url(reference)) or ""
                for reference in references
            )
            yield FeedChapter(start, credentials.redact_text(attributes.get("title", "")), None, url, image_url)


def _render_psc_chapter(chapter: FeedChapter) -> str:
    url_attributes = {"href": chapter.url, "image": chapter.image}
    extra_xml = "".join(f" {key}={quoteattr(url)}" for key, url in url_attributes.items() if url)
    return f'<psc:chapter start="{format_timecode(chapter.start)}" title={quoteattr(chapter.title)}{extra_xml}/>'


def _parse_transcript_link(url: str, attributes: dict[str, str]) -> TranscriptLink:
    declared_type = attributes.get("type", "").lower().replace("subrip", "srt")
    candidate_suffixes = [
        *(suffix for suffix in _TRANSCRIPT_TYPES if suffix in declared_type),
        urls.get_extension(url),
        "txt",
    ]
    language_match = _LANGUAGE_CODE.fullmatch(attributes.get("language", ""))
    suffix = next(suffix for suffix in candidate_suffixes if suffix in _TRANSCRIPT_TYPES)
    return TranscriptLink(url, suffix, language_match[0] if language_match else "", attributes.get("rel") == "captions")


def _render_link_element(tag: str, url: str, media_type: str, extra_xml: str = "") -> str:
    return f'<podcast:{tag} xmlns:podcast="{NAMESPACES["podcast"]}" url="{url}" type="{media_type}"{extra_xml}/>'
