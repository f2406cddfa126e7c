"""Listeners' URLs. Each URL contains a secret that grants the minimum required access."""

import hmac
import zlib
from dataclasses import dataclass

from skipcast.app.store.listeners import Listener, Subscription


@dataclass(frozen=True)
class SubscriptionUrls:
    """One listener's URLs for one feed."""

    base_url: str
    subscription: Subscription

    @property
    def feed_url(self) -> str:
        return f"{self.base_url}/f/{self.subscription.token}/feed.xml"

    def get_audio_url(self, episode_id: str, is_video: bool, revision: int = 0) -> str:
        return f"{self._get_episode_url(episode_id, revision)}.{'mp4' if is_video else 'mp3'}"

    def get_attachments_url(self, episode_id: str, revision: int, version_key: str | None) -> str:
        """Return the base URL of chapters and transcripts. `version_key` changes the URL to invalidate app caches."""
        return f"{self._get_episode_url(episode_id, revision)}/{zlib.crc32((version_key or '').encode()):x}"

    def get_cover_url(self, version: str) -> str:
        return f"{self.base_url}/f/{self.subscription.token}/cover/{version}.jpg"

    def get_review_url(self, episode_id: str) -> str:
        """Return a URL from which the feed's token cannot be derived, since show notes may be shared."""
        review_key = compute_review_key(self.subscription, episode_id)
        return f"{self.base_url}/r/{self.subscription.listener.id}/{episode_id}/{review_key}"

    def _get_episode_url(self, episode_id: str, revision: int) -> str:
        file_stem = f"{episode_id}-{revision}" if revision else episode_id
        return f"{self.base_url}/f/{self.subscription.token}/{file_stem}"


def compute_review_key(subscription: Subscription, episode_id: str) -> str:
    return hmac.digest(subscription.token.encode(), episode_id.encode(), "sha256")[:16].hex()


def get_combined_feed_url(base_url: str, listener: Listener) -> str:
    return f"{base_url}/f/{listener.token}/all.xml"


def get_combined_cover_url(base_url: str, listener: Listener) -> str:
    return f"{base_url}/f/{listener.token}/cover/all.jpg"
