"""A penalty with a loss of its own, such as `NAME@LOSS` beside `NAME` in one study."""

from dataclasses import replace

from mklbench.fitting.methods.method import Fitted, Lesson
from mklbench.fitting.methods.tuned_penalty import TunedPenalty
from mklbench.objective.losses import Loss


class UnderLoss(TunedPenalty):
    """On a task that its loss is not for, it takes the study's."""

    loss: Loss

    def check(self, lesson: Lesson) -> None:
        super().check(self._own(lesson))

    def fit(self, lesson: Lesson) -> Fitted:
        own = self._own(lesson)
        return replace(super().fit(own), on_loss_scale=own is lesson)

    def _own(self, lesson: Lesson) -> Lesson:
        """With the same rows, folds and factors."""
        if self.loss.task != lesson.data.task or self.loss == lesson.training.model_spec.loss:
            return lesson
        return replace(
            lesson,
            training=lesson.training.under(self.loss),
            folds=lambda: [
                replace(fold, training=fold.training.under(self.loss)) for fold in lesson.folds()
            ],
        )
