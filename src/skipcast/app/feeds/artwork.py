"""Adds a badge to a cover, to distinguish the proxied show from the publisher's."""

from io import BytesIO

from PIL import Image, ImageDraw, ImageOps

from skipcast.core.errors import FetchError

COVER_PIXELS, THUMBNAIL_PIXELS = 1400, 240  # Side lengths. Apple requires at least 1,400.
MAX_DECODED_PIXELS = 4096 * 4096  # A larger JPEG is decoded at a reduced scale.

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF")
_BADGE_RGB = "#0b6b5d"


def render_cover(image_bytes: bytes | None) -> tuple[bytes, bytes]:
    """Return a square JPEG with the badge, and its thumbnail. Without `image_bytes`, the badge is centred."""
    cover_size = (COVER_PIXELS, COVER_PIXELS)
    cover = Image.new("RGB", cover_size, _BADGE_RGB) if image_bytes is None else _decode_square(image_bytes)
    badge_pixels = COVER_PIXELS // 4 if image_bytes else COVER_PIXELS // 2
    badge_offset = COVER_PIXELS - badge_pixels - COVER_PIXELS // 30 if image_bytes else COVER_PIXELS // 4
    badge = _draw_badge().resize((badge_pixels, badge_pixels), Image.Resampling.LANCZOS)
    cover.paste(badge, (badge_offset, badge_offset), badge)
    return _encode_jpeg(cover), _encode_jpeg(cover.resize((THUMBNAIL_PIXELS, THUMBNAIL_PIXELS), reducing_gap=2))


def _decode_square(image_bytes: bytes) -> Image.Image:
    try:
        with Image.open(BytesIO(image_bytes), formats=_FORMATS) as source_image:
            source_image.draft("RGB", (COVER_PIXELS, COVER_PIXELS))
            if source_image.width * source_image.height > MAX_DECODED_PIXELS:
                raise FetchError(f"The cover exceeds the limit of {MAX_DECODED_PIXELS >> 20} megapixels.")
            ImageOps.exif_transpose(source_image, in_place=True)
            square_image = ImageOps.fit(source_image, (COVER_PIXELS, COVER_PIXELS)).convert("RGBA")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise FetchError("The cover is not a JPEG, PNG, WebP or GIF image that can be decoded.") from error
    return Image.alpha_composite(Image.new("RGBA", square_image.size, "white"), square_image).convert("RGB")


def _draw_badge() -> Image.Image:
    """Draw the skip-forward icon oversized, because Pillow does not antialias shapes."""
    badge = Image.new("RGBA", (1000, 1000), "#ffffff00")
    draw = ImageDraw.Draw(badge)
    draw.ellipse((0, 0, 999, 999), _BADGE_RGB, "white", 45)
    for left_x in (240, 470):
        draw.polygon([(left_x, 320), (left_x + 240, 500), (left_x, 680)], "white")
    draw.rectangle((700, 320, 765, 680), "white")
    return badge


def _encode_jpeg(image: Image.Image) -> bytes:
    image.save(buffer := BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()
