"""A two-minute episode with chapters, and a client that fetches a listener's feed."""

from skipcast.audio.mp3.tags import Chapter, build_tag
from skipcast.core.spans import Span
from tests.app.rss import samples
from tests.audio_fixtures import make_episode_mp3
from tests.host import make_item_xml

AD_SPAN = (20, 50)
CHAPTERS = [(0, "Hello"), (60, "Tomatoes"), (90, "Beans")]
RETIMED_CHAPTERS = [(0, "Hello"), (30, "Tomatoes"), (60, "Beans")]


def make_tagged_mp3(chapters=CHAPTERS, end_seconds=120):
    end_times = [start for start, _ in chapters[1:]] + [end_seconds]
    id3_chapters = [Chapter(Span(start, end), title) for (start, title), end in zip(chapters, end_times, strict=True)]
    return build_tag({}, b"", id3_chapters) + make_episode_mp3(120)


def publish_episode(host, extra_xml="", audio=None, duration=120, head_xml="", **options):
    url = host.set_response("/0.mp3", audio or make_episode_mp3(120), **options)
    item_xml = make_item_xml(0, url, extra_xml=f"<itunes:duration>{duration}</itunes:duration>{extra_xml}")
    return host.set_response("/feed.xml", samples.build_feed(item_xml, head=head_xml))


def build_psc_xml(chapters=CHAPTERS):
    chapters_xml = "".join(f'<psc:chapter start="{start}" title="{title}"/>' for start, title in chapters)
    return f"<psc:chapters>{chapters_xml}</psc:chapters>"


def build_timestamp_notes(chapters=CHAPTERS):
    return samples.build_notes_xml("\n".join(f"{start // 60}:{start % 60:02} {title}" for start, title in chapters))


def publish_json_chapters(host, chapters=CHAPTERS):
    chapters_json = ", ".join(f'{{"startTime": {start}, "title": "{title}"}}' for start, title in chapters)
    url = host.set_response("/chapters.json", f'{{"chapters": [{chapters_json}]}}'.encode())
    return f'<podcast:chapters url="{url}" type="application/json+chapters"/>'


class PodcastClient:
    """Fetches one listener's feed and the URLs in it, as a podcast app does."""

    def __init__(self, proxy, subscription):
        self._http_client, self._feed_url = proxy.listener, subscription["feed_url"]

    def fetch_feed(self):
        return self._http_client.get(self._feed_url).raise_for_status().content

    def select_xpath(self, xpath):
        return samples.select_xpath(self.fetch_feed(), xpath)

    def fetch_link(self, xpath):
        return self._http_client.get(self.select_xpath(xpath)[0])

    def fetch_audio(self):
        return self.fetch_link("//enclosure/@url").raise_for_status().content

    def fetch_notes(self):
        return self.select_xpath("string(//item/description)").strip()

    def fetch_json_chapters(self):
        chapters = self.fetch_link("//podcast:chapters/@url").raise_for_status().json()["chapters"]
        return [(round(chapter["startTime"]), chapter["title"]) for chapter in chapters]

    def fetch_psc_chapters(self):
        chapters = samples.parse_feed_with_podcastparser(self.fetch_feed())["episodes"][0]["chapters"]
        return [(round(chapter["start"]), chapter["title"]) for chapter in chapters]
