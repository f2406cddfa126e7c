"""Application settings, read from SKIPCAST_* environment variables and passed explicitly."""

import re
import secrets
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, Field, HttpUrl, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from skipcast.core.errors import SkipcastError, format_first_error
from skipcast.core.files import write_private_file

Minutes = Annotated[float, Field(gt=0, allow_inf_nan=False)]


def _validate_base_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^/\s?#]+[^\s?#]*", url):
        raise ValueError("the URL must have the form https://host or https://host/path")
    return url.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_validate_base_url)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SKIPCAST_", env_ignore_empty=True, frozen=True)

    data: Path = user_data_path("skipcast")
    cache: Path = user_cache_path("skipcast")
    host: str = "127.0.0.1"
    port: int = Field(8470, ge=0, le=65535)
    base_url: BaseUrl | None = None
    token: str | None = Field(None, repr=False)
    allow_hosts: str = ""
    proxy_url: HttpUrl | None = Field(None, repr=False)
    poll_minutes: Minutes = 30
    mtbfp: Minutes = 120
    advertisers: Path | None = None
    directory_url: BaseUrl = "https://itunes.apple.com"
    disk_gb: float = Field(20, gt=0, allow_inf_nan=False)
    keep_days: float = Field(30, gt=0, allow_inf_nan=False)
    webhook_minutes: Minutes = 15
    webhook_url: str | None = Field(None, pattern=r"^https?://[^/\s]+", repr=False)

    redis_url: str | None = Field(None, pattern=r"^(rediss?|unix)://", repr=False)
    app_url: BaseUrl | None = None
    worker_token: str | None = Field(None, repr=False)
    worker_token_file: Path | None = None
    heartbeat_file: Path | None = None
    whisper: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    tagger: Path | None = None
    multimodal: Path | None = None

    @classmethod
    def from_environment(cls, **overrides: object) -> Settings:
        """Load settings from environment variables. Non-None values in `overrides` take precedence."""
        try:
            return cls(**{name: value for name, value in overrides.items() if value is not None})  # type: ignore[arg-type]
        except ValidationError as error:
            raise SkipcastError(f"Invalid setting {format_first_error(error.errors())}") from None

    def get_secret(self, name: Literal["token", "worker_token"], create: bool = False) -> str:
        """Return the setting `name`, or else the secret that the server generated on its first start."""
        path = self.data / name
        if configured_secret := getattr(self, name):
            return str(configured_secret)
        if create and not path.exists():
            write_private_file(path, secrets.token_urlsafe(24).encode())
        if not path.exists():
            raise SkipcastError(
                f"Set SKIPCAST_{name.upper()}, or start `skipcast serve` first: the token file {path} is missing."
            )
        return path.read_text().strip()

    def get_server_url(self) -> str:
        """Return the URL at which commands and workers reach the app."""
        address_path = self.data / "address"
        if not self.app_url and address_path.exists():
            return address_path.read_text().strip()
        return self.app_url or self.base_url or f"http://127.0.0.1:{self.port}"
