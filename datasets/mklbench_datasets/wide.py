"""The leaderboard's wide sets, from the collection of scikit-feature (Li et al.).

Of thirteen of its files, these are all that are real and have at least four features for each row.
A source is taken once. That leaves out madelon, which is generated, and leukemia, which is ALLAML.
"""

from typing import ClassVar, NamedTuple

import pandas as pd
from scipy.io import loadmat

from mklbench import Dataset, RealData, Suite, hookimpl, make_dataset
from mklbench_datasets.declaring import declared
from mklbench_datasets.downloads import GITHUB, fetch
from mklbench_datasets.sampling import kept_rows

ADDRESS = (
    f"{GITHUB}/jundongl/scikit-feature/48cffad4e88ff4b9d2f1c7baffb314d1b3303792/skfeature/data"
)
LEAST_IN_CLASS = 5  # which leaves a test row, and a training row for each of three folds


class File(NamedTuple):
    """A MATLAB file with the features X and the classes Y."""

    name: str
    sha256: str


class WideSet(RealData):
    """A base for the wide sets, less repeated rows and the smallest classes."""

    file: ClassVar[File]

    def load(self) -> Dataset:
        variables = loadmat(fetch(f"{ADDRESS}/{self.file.name}", self.file.sha256))
        features, target = variables["X"].astype(float), variables["Y"].ravel().astype(int)
        rows = kept_rows(
            pd.DataFrame(features), pd.Series(target), classes=True, least_in_class=LEAST_IN_CLASS
        )
        return make_dataset(features[rows], target[rows], task="classification")


SOURCES = {
    "all-aml": (
        "Two leukaemias, from gene expression (Golub et al.)",
        File("ALLAML.mat", "068afe0fe1021932e1e7d801294c267de8aeaa9d41899acfac024e72b0d44c1e"),
    ),
    "arcene": (
        "Cancer from mass spectra, with added probes (NCI and EVMS; Guyon)",
        File("arcene.mat", "779d678207b9a8c0ba8f2f5ecdb2216d9f98bf475ab040e806797efd36331bc5"),
    ),
    "colon": (
        "Colon tumours, from gene expression (Alon et al.)",
        File("colon.mat", "ffcdeba03eb67cec403fa1dc9f827c22a6e2c57786bf3e01dfe1b4b3e25e0a2f"),
    ),
    "glioma": (
        "Gliomas, from gene expression (Nutt et al.)",
        File("GLIOMA.mat", "c31cd32edd770c7a102729839e670e588bc959a591e0eae5a0676c9ca11d4c4f"),
    ),
    "lung-genes": (
        "Lung tumours, from gene expression (Garber et al.; Peng, Long and Ding)",
        File("lung_small.mat", "93c6a65eb1f6f9f95ac897010c337254a57c57e7f8c0c9a7963a0e03de8233f4"),
    ),
    "lymphoma": (
        "Lymphomas, from gene expression (Alizadeh et al.)",
        File("lymphoma.mat", "bd834ed911d47ecf2e07625ed77617d514d89ee398fa2e7a787230f7cf5243f8"),
    ),
    "nci9": (
        "The origin of cancer cell lines, from gene expression (Ross et al.)",
        File("nci9.mat", "e336aa43eaf3103803252604375a89141043994a54f93222f7ccc12b5b910789"),
    ),
    "prostate": (
        "Prostate tumours, from gene expression (Singh et al.)",
        File("Prostate-GE.mat", "050b598534dbc662f23e30f39b41354b61d02ab8567837bcf9b1091c1c636ab4"),
    ),
    "tox-171": (
        "Four groups of samples, from gene expression (collected by Li et al.)",
        File("TOX-171.mat", "f52f57e61775b7830c84750456d7fadfd220d1cc8eed26419c3390eb9216cc84"),
    ),
    "ar-faces": (
        "Ten people's faces, from pixels (Martinez and Benavente)",
        File("warpAR10P.mat", "92b5f7e72b5715ada8f2df16e6d8e5effd8e0034a53a656ed9ef76e3f727d413"),
    ),
    "yale-faces": (
        "Fifteen people's faces, from pixels (Belhumeur, Hespanha and Kriegman)",
        File("Yale.mat", "cccd29abd2c520dd5cc8ff7645b422c2bdadd59406a6b6a0239143d9d44afcf3"),
    ),
}


class WideSets(Suite):
    """The leaderboard's wide sets; needs the network once, or MKLBENCH_DATA"""

    name = "wide-suite"
    members = tuple(SOURCES)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [*declared(WideSet, SOURCES), WideSets]
