"""A penalty with a loss of its own, such as `NAME@LOSS` beside `NAME` in one study."""

from dataclasses import replace

from mklbench.fitting.methods.fitted import Fitted
from mklbench.fitting.methods.lesson import Lesson
from mklbench.fitting.methods.tuned_penalty import TunedPenalty
from mklbench.fitting.tuning.folds import Fold
from mklbench.objective.losses import Loss


class UnderLoss(TunedPenalty):
    """Fits a penalty under `loss`, or under the lesson's loss if `loss` is for another task."""

    loss: Loss

    def own_loss(self, asked: Loss) -> Loss:
        return self.loss if self.loss.task == asked.task else asked

    def check(self, lesson: Lesson) -> None:
        super().check(self._own_lesson(lesson))

    def fit(self, lesson: Lesson) -> Fitted:
        own_lesson = self._own_lesson(lesson)
        return replace(super().fit(own_lesson), on_loss_scale=own_lesson is lesson)

    def _own_lesson(self, lesson: Lesson) -> Lesson:
        """The lesson under the method's own loss, with the same rows, folds and factors."""
        loss = self.own_loss(lesson.loss)
        if loss == lesson.loss:
            return lesson

        def folds() -> list[Fold]:
            return [replace(fold, training=fold.training.under(loss)) for fold in lesson.folds()]

        return replace(lesson, training=lesson.training.under(loss), folds=folds)
