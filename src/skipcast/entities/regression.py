"""Scores candidates by logistic regression. No feature is specific to a name, so gazetteers can change."""

import math
from functools import cache

from pydantic import BaseModel

from skipcast.entities.lexicon import DATA_DIRECTORY

Features = dict[str, float]


class Regression(BaseModel):
    threshold: float
    bias: float
    weights: dict[str, float]

    def predict_probability(self, features: Features) -> float:
        log_odds = self.bias + sum(
            self.weights.get(feature_name, 0) * value for feature_name, value in features.items()
        )
        return (1 + math.tanh(log_odds / 2)) / 2


@cache
def load_bundled_regression(task_name: str) -> Regression:
    return Regression.model_validate_json((DATA_DIRECTORY / f"{task_name}.json").read_bytes())
