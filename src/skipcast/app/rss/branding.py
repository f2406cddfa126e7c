"""Set the proxied show's URL, title and cover, which distinguish it from the publisher's in a podcast app."""

from skipcast.app.rss import urls
from skipcast.app.rss.credentials import ARTWORK_ELEMENTS, get_artwork_url
from skipcast.app.rss.elements import Element, add_child, get_children, get_tag_name, remove_element
from skipcast.app.rss.parser import find_cover_url
from skipcast.app.rss.placeholders import make_placeholder

_COVER_ELEMENTS = {*ARTWORK_ELEMENTS, "googleplay:image"}
BLOCK_TAGS = {"itunes:block": "Yes", "podcast:block": "yes", "podcast:locked": "yes"}  # The feed's URL is a credential.
_REPLACED_ELEMENTS = {"id", "googleplay:block", "podcast:image", "podcast:images", "podcast:txt", *BLOCK_TAGS}
_COVER_PLACEHOLDER = make_placeholder("cover")


def apply_branding(channel: Element, item_elements: list[Element], feed_url: str) -> str:
    """Set the title, cover and identity of `channel` in place. Return the publisher's cover URL if it is public."""
    public_cover_url = find_cover_url(channel, feed_url)
    cover_elements = [child for child in channel if get_tag_name(child) in _COVER_ELEMENTS]
    # Apps prefer the episode-level image, which often duplicates the show's cover.
    cover_keys = {urls.get_file_key(get_artwork_url(cover)) for cover in cover_elements}
    item_images = (image for item in item_elements for image in item.iterchildren("{*}image", "{*}thumbnail"))
    for cover in [
        *cover_elements,
        *(image for image in item_images if urls.get_file_key(get_artwork_url(image)) in cover_keys),
    ]:
        _set_cover(cover)
    if "itunes:image" not in get_children(channel):
        add_child(channel, "itunes:image", position=0).set("href", _COVER_PLACEHOLDER)
    for child in list(channel):
        if get_tag_name(child) in _REPLACED_ELEMENTS:
            remove_element(child)
        elif get_tag_name(child) in ("title", "itunes:title"):
            title = "".join(child.itertext()).strip()
            del child[:]
            child.text = f"{title} (Skipcast)".strip()
    _set_feed_identity(channel)
    for tag, value in BLOCK_TAGS.items():
        add_child(channel, tag, position=0).text = value
    return public_cover_url


def _set_cover(element: Element) -> None:
    if (url_element := element.find("url")) is not None:
        url_element.text = _COVER_PLACEHOLDER
    elif get_tag_name(element) in ("logo", "icon"):
        element.text = _COVER_PLACEHOLDER
    else:
        element.text = None
        element.attrib.clear()
        element.set("url" if get_tag_name(element) == "media:thumbnail" else "href", _COVER_PLACEHOLDER)


def _set_feed_identity(channel: Element) -> None:
    add_child(channel, "podcast:guid", position=0).text = make_placeholder("identity")
    tag, feed_format = ("link", "atom") if get_tag_name(channel) == "feed" else ("atom:link", "rss")
    self_link = add_child(channel, tag, position=0)
    self_link.attrib.update({"rel": "self", "type": f"application/{feed_format}+xml", "href": make_placeholder("feed")})
    if feed_format == "atom":  # AntennaPod merges feeds that have the same id.
        add_child(channel, "id", position=0).text = "urn:uuid:" + make_placeholder("identity")
