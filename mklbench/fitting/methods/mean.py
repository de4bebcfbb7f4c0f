"""A method that fits several others on one lesson, and predicts the mean of their predictions."""

from dataclasses import dataclass
from typing import Any, ClassVar

from mklbench.core.errors import EmptyModelWarning, UnsupportedError
from mklbench.fitting.mean_model import MeanModel
from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import LamRule, Lesson
from mklbench.fitting.methods.method import Method
from mklbench.fitting.methods.naming import as_method, make_learner
from mklbench.fitting.model import link_of


class Mean(Method):
    """The mean of several methods' predictions. A subclass needs only `name` and `members`.

    For classes it is the mean of their probabilities. The members share the lesson's factors, and
    whatever its kernels learn.

    Attributes
    ----------
    members : tuple
        Penalties or methods that can be saved, as classes, objects or names.
    """

    storable = True
    members: ClassVar[tuple[Any, ...]]

    def _methods(self) -> list[Method]:
        return [as_method(make_learner(member)) for member in self.members]

    def lam_rule(self, asked: LamRule) -> LamRule | None:
        # No schedule is a theory of the mean, so a member is tuned in its place.
        rule: LamRule = asked if asked in ("cv", "fixed") else "holdout"
        return rule if any(method.lam_rule(rule) for method in self._methods()) else None

    def why_unstorable(self, lesson: Lesson) -> str:
        reasons = (method.why_unstorable(lesson) for method in self._methods())
        return next(filter(None, reasons), "")

    def check(self, lesson: Lesson) -> None:
        for method in self._methods():
            method.check(lesson)

    def count_fits(self, lesson: Lesson) -> int:
        return sum(method.count_fits(lesson) for method in self._methods())

    def fit(self, lesson: Lesson) -> Fitted:
        data = lesson.data
        if data.classes and not lesson.loss.log_odds:
            raise UnsupportedError(f"it averages probabilities, and {lesson.loss.name} gives none")
        self.check(lesson)
        fits = tuple(method.fit(lesson) for method in self._methods())
        models = tuple(fit.model for fit in fits if fit.model)
        if len(models) < len(fits) or any(m.log_odds != bool(data.classes) for m in models):
            raise UnsupportedError("each member must give a model, with probabilities for classes")
        return _FittedMean.from_model(
            MeanModel(data.schema, data.target_type, bool(data.classes), models),
            parameters=":".join(fit.parameters for fit in fits if fit.parameters),
            shortfall="; ".join(fit.shortfall for fit in fits if fit.shortfall),
            on_loss_scale=link_of(lesson.loss) is None,  # the mean is taken after any link
            tuning_seconds=sum(fit.tuning_seconds or 0 for fit in fits) or None,
            fits=fits,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class _FittedMean(Fitted):
    """The mean of these fits."""

    fits: tuple[Fitted, ...]

    def remarks(self) -> list[Warning]:
        by_kind = {type(remark): remark for fit in self.fits for remark in fit.remarks()}
        if self.model and self.model.kernels:  # one member that kept none is no news
            by_kind.pop(EmptyModelWarning, None)
        return list(by_kind.values())
