"""The leaderboard's multi-view sets, in the forms in which they circulate."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.io import loadmat

from mklbench import Array, Dataset, RealData, Suite, hookimpl, make_dataset
from mklbench_datasets.downloads import GITHUB, fetch
from mklbench_datasets.sampling import kept_rows


class MultiView(RealData):
    """A base for downloaded datasets of several views, of whose rows a fixed sample is kept."""

    address: ClassVar[str]  # of the folder, at a fixed commit

    @abstractmethod
    def read(self) -> tuple[dict[str, Array], Array]:
        """Download the views, by name, and the classes."""

    def load(self) -> Dataset:
        views, target = self.read()
        features = pd.DataFrame(np.hstack([*views.values()]))
        rows = kept_rows(features, pd.Series(target), classes=True)
        kept_views = {name: view[rows].astype(float) for name, view in views.items()}
        return make_dataset(kept_views, target[rows].astype(int), task="classification")


class Matlab(MultiView):
    """A cell X of views and a vector y, from Chuanbin Zhang's collection."""

    address = f"{GITHUB}/ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d"
    file: ClassVar[str]
    sha256: ClassVar[str]

    def read(self) -> tuple[dict[str, Array], Array]:
        variables = loadmat(fetch(f"{self.address}/{self.file}", self.sha256))
        views = {f"view {k}": x for k, x in enumerate(variables["X"].ravel(), 1)}
        return views, variables["y"].ravel()


class ThreeSources(Matlab):
    """News stories from three sites (Greene and Cunningham)"""

    name = "3sources"
    file = "3Sources.mat"
    sha256 = "8a94f0e554c5782bc87561314f1bad8ca206910125734f4dbe2492956528c9ae"


class BbcSport(Matlab):
    """Sports news in two segments (BBC; Greene and Cunningham)"""

    name = "bbcsport"
    file = "BBCSport.mat"
    sha256 = "98dbf2c405c132cc7e6558fd5da904626e7069915c510392e71baeaf4925d708"


class Msrc(Matlab):
    """Five descriptors of photographs (Microsoft Research; Winn and Jojic)"""

    name = "msrc"
    file = "MSRC-v5.mat"
    sha256 = "3b3adfad0b4e484cef1c1ecd64ec887ddde9f7655ed638e2fee1f047ae2c9ff0"


class Prokaryotic(Matlab):
    """Phyla from genes, proteome and text (Brbic et al.)"""

    name = "prokaryotic"
    file = "Prokaryotic.mat"
    sha256 = "20471598a8c819fb35e94f102cda4300a3b4f2cd185d3cbe0ea06e0349a7ed7c"


class ProteinFold(Matlab):
    """Twelve descriptors of proteins (Ding and Dubchak; Damoulas and Girolami)"""

    name = "protein-fold"
    file = "ProteinFold.mat"
    sha256 = "07522212f7fab626684ab07b030b47902a5ae75d1b4215ec947e919dcfe05dcf"


class WebKb(Matlab):
    """Web pages and the links to them (Craven et al.; Blum and Mitchell)"""

    name = "webkb"
    file = "WebKB.mat"
    sha256 = "a1a3e7c50dac79ade224d556e1ff371a190fbb56c174eadfe05bad74bcec52ea"


class Wikipedia(Matlab):
    """Articles' images and text (Rasiwasia et al.)"""

    name = "wikipedia"
    file = "Wikipedia-test.mat"
    sha256 = "c31d313a4e0e2ad699446782ac492119bc57e8b23ce620e4326cafb560870552"


class Mfeat(MultiView):
    """Six descriptors of handwritten digits (Duin; UCI Multiple Features, in mvlearn's form)"""

    name = "mfeat"
    address = (
        f"{GITHUB}/mvlearn/mvlearn/e4372f780e6e59c24d9e0646b5791d82e6a2e3cd"
        "/mvlearn/datasets/UCImultifeature"
    )
    checksums: ClassVar[dict[str, str]] = {
        "fac": "fc9f88143a423f7cf9df6ce9a2afcdde23c1d4e3202e436e17447c09945da1ca",
        "fou": "b517f89501eff177b4daf897d8f7e8eb6a5b0e5671f740e57cc1d768f6b969b3",
        "kar": "685544902516d302e92f84736cec34cb7268169b1f0dbba706dbd46dc76426df",
        "mor": "44c5c8cc7a06b3540947729c55f95dabd8bfc4eb422ccfecad625e769c2a99e8",
        "pix": "4aabd68ecf903736cabcaa1c8e4b32e62384c827ced972e540ac2580d1bd26bd",
        "zer": "9d89df4f793790fc318e0a598eaa06cea0fd5f22734731e1c3e53fda0c108ea9",
    }

    def read(self) -> tuple[dict[str, Array], Array]:
        tables = {
            view: np.loadtxt(
                fetch(f"{self.address}/mfeat-{view}.csv", sha256), delimiter=",", skiprows=1
            )
            for view, sha256 in self.checksums.items()
        }
        # The last column of every file is the digit.
        return {view: table[:, :-1] for view, table in tables.items()}, tables["fac"][:, -1]


SETS = (ThreeSources, BbcSport, Mfeat, Msrc, Prokaryotic, ProteinFold, WebKb, Wikipedia)


class MultiViews(Suite):
    """The leaderboard's multi-view sets; needs the network once, or MKLBENCH_DATA"""

    name = "multi-view-suite"
    members = tuple(each.name for each in SETS)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [*SETS, MultiViews]
