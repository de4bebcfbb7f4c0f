from mklbench import Fitted, Lesson, Method, hookimpl


class Covariates(Method):
    """The covariates alone, or a constant if there are none"""

    name = "covariates"
    display_name = "Covariates only"
    colour = "#8C6D31"
    baseline = True

    def fit(self, lesson: Lesson) -> Fitted:
        return Fitted(lesson.training.without_kernels().outputs)


@hookimpl
def mklbench_methods() -> list[type[Method]]:
    return [Covariates]
