"""Converts schema 1's positional JSON and `repr` strings. It imports nothing that a later release may change."""

import ast
import json
import re

_BATCH_LISTS = {
    ("sentences", "sentences"): ("start", "end", "text", "log_odds", "opening_probability", "language"),
    ("cues", "splice_points"): ("time", "strength"),
    ("matches", "matches"): ("start", "end", "recording_id", "offset"),
    ("findings", "detections"): ("start", "end", "confidence", "mtbfp"),
}


def convert_batch(text: str) -> str:
    old = json.loads(text)
    lists = {
        new_key: [dict(zip(fields, values, strict=True)) for values in old[old_key]]
        for (old_key, new_key), fields in _BATCH_LISTS.items()
    }
    return json.dumps({"until": old["until"], "is_final": old["final"], "calibration": old["calibration"], **lists})


def convert_time_mapping(text: str) -> str:
    return json.dumps(dict(zip(("duration", "cuts", "removed", "inserted", "skips"), json.loads(text), strict=True)))


def convert_settings_key(text: str) -> str:
    literal = re.sub(r"Policy|\w+=", "", text)
    (mtbfp, other_languages, feed_kinds), listener_kinds, treatment = ast.literal_eval(literal)
    settings = {"mtbfp": float(mtbfp), "other_languages": other_languages, "feed_kinds": feed_kinds}
    return json.dumps(settings | {"listener_kinds": listener_kinds, "treatment": treatment})


SQL_FUNCTIONS = [convert_batch, convert_time_mapping, convert_settings_key]
