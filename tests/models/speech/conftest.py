import json

import numpy as np
import platformdirs
import pytest

from skipcast.audio.media import decode_audio
from skipcast.models.speech import Recogniser
from tests.paths import FIXTURES, SHARED


@pytest.fixture(scope="session")
def cache_dir():
    return platformdirs.user_cache_path("skipcast")


@pytest.fixture(scope="session")
def recogniser(cache_dir):
    return Recogniser("tiny", cache_dir, "cpu")


@pytest.fixture(scope="session")
def speech_samples():
    return np.concatenate(list(decode_audio([(FIXTURES / "episode.mp3").read_bytes()])))


@pytest.fixture(scope="session")
def reference_segments():
    return json.loads((FIXTURES / "episode.json").read_text())["segments"]


@pytest.fixture(scope="session")
def radio_samples():
    path = SHARED / "audio/talk-radio.mp3"
    if not path.exists():
        pytest.skip(f"{path} does not exist")
    return np.concatenate(list(decode_audio([path.read_bytes()])))
