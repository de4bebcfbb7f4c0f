"""The baselines that use no kernel and no penalty."""

from mklbench import Fitted, Lesson, Method, UnsupportedError, hookimpl


class Covariates(Method):
    """The covariates alone, or a constant if there are none"""

    name = "covariates"
    display_name = "Covariates only"
    colour = "#8C6D31"
    baseline = True
    default_for = ("survival",)
    featureless = True
    storable = True

    def fit(self, lesson: Lesson) -> Fitted:
        return Fitted.from_model(lesson.covariates_only())


class LinearCox(Method):
    """Cox's proportional hazards model, linear in every feature and unpenalised"""

    name = "linear-cox"
    display_name = "Linear Cox"
    colour = "#6B6ECF"
    source = "Cox 1972"
    baseline = True
    default_for = ("survival",)
    storable = True

    def check(self, lesson: Lesson) -> None:
        schema = lesson.data.schema
        if lesson.data.task != "survival":
            raise UnsupportedError(f"it is for survival, and the task is {lesson.data.task}")
        if schema.texts or not schema.features:
            raise UnsupportedError("it takes numbers and categories, and no text or Gram matrices")

    def fit(self, lesson: Lesson) -> Fitted:
        self.check(lesson)
        n_coefficients = sum(
            max(len(column.levels) - 1, 1) for column in lesson.data.schema.columns
        )
        n_events = int(lesson.data.target[:, 1].sum())
        if n_coefficients >= n_events:
            raise UnsupportedError(
                "it needs more events than coefficients; `linear-l1` is the same model with a lasso"
            )
        return Fitted.from_model(lesson.all_as_covariates().covariates_only())


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [Covariates, LinearCox]
