"""The mean of a sparse fit and a Bayesian one, whose errors differ enough to partly cancel."""

from mklbench import Fitted, Lesson, Mean, Method, hookimpl
from mklbench_penalties.evidence import Evidence
from mklbench_penalties.mixed import Mixed


class Average(Mean):
    """The mean of the predictions of `mixed` and `evidence`"""

    name = "average"
    display_name = "Average"
    colour = "#882255"
    baseline = True  # it is no penalty, so `all` leaves it out
    members = (Mixed, Evidence)

    kernels: str | None = None  # a dictionary in place of the study's, such as `learnt`

    def fit(self, lesson: Lesson) -> Fitted:
        return super().fit(lesson.with_kernels(self.kernels) if self.kernels else lesson)


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [Average]
