"""The baseline that uses no kernel and no feature but the covariates."""

from mklbench import Fitted, Lesson, Method, hookimpl


class Covariates(Method):
    """The covariates alone, or a constant if there are none"""

    name = "covariates"
    display_name = "Covariates only"
    colour = "#8C6D31"
    baseline = True
    featureless = True
    storable = True

    def fit(self, lesson: Lesson) -> Fitted:
        return Fitted.from_model(lesson.covariates_only())


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [Covariates]
