"""CatBoost, as the strongest of the rivals that need no tuning. It is an extra."""

from typing import Any

from pydantic import Field

from mklbench import Lesson, Method, ScikitLearn, UnsupportedError, hookimpl


class CatBoost(ScikitLearn):
    """CatBoost at its defaults, on one-hot levels; needs the catboost extra"""

    name = "catboost"
    display_name = "CatBoost"
    colour = "#B8860B"
    source = "Prokhorenkova et al. 2018"
    baseline = True
    storable = False  # only scikit-learn's own classes are saved

    bins: int = Field(default=254, ge=1)  # the most cuts of a feature; the time grows with them

    def estimator(self, lesson: Lesson) -> Any:
        try:
            from catboost import CatBoostClassifier, CatBoostRegressor
        except ImportError:
            raise UnsupportedError("it needs an extra: pip install 'mklbench[catboost]'") from None
        model = CatBoostClassifier if lesson.data.classes else CatBoostRegressor
        return model(
            border_count=self.bins,
            random_seed=lesson.seed,
            thread_count=1,
            verbose=False,
            allow_writing_files=False,
        )


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [CatBoost]
