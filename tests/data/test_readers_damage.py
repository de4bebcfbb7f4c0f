"""Whatever happens to a file, reading it gives sound data or a one-line error."""

import random
from pathlib import Path

import numpy as np
import pytest

from mklbench.core.errors import InputError
from mklbench.data.readers import read_dataset, read_samples
from mklbench.data.source import Source

FILES = {
    "y": "id,site,y\na,1,p\nb,1,q\nc,2,p\nd,2,q\ne,3,p\n",
    "v": "id,x,c\na,1.5,r\nb,2,r\nc,3,s\nd,7,s\n",
    "turned": "gene\ta\tb\tc\td\te\ng\t1\t4\t2\t8\t5\nh\t2\t1\t7\t1\t3\n",
    "k": ",a,b,c\na,2,1,0\nb,1,2,0\nc,0,0,1\n",
    "svm": "1 1:2\n0 2:1\n1 1:3 2:5\n0 1:1\n1 2:2\n",
    "arff": "@relation r\n@attribute x real\n@attribute c {r,s}\n@data\n1,r\n2,r\n4,s\n8,s\n3,s\n",
}
VIEWS = {name: name for name in ("v", "turned", "svm", "arff")}
SCRAPS = ["", "", ",", "\n", "\t", '"', "#", "NA", "a", "0", "-", " ", "inf", "{", ",,\n"]


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(block, name):
    rng, outcomes = random.Random(0), set()
    for clean, text in FILES.items():
        Path(clean).write_text(text)
    files = {"view": {v: v for v in {name, "turned"} & VIEWS.keys()}, "gram": {"k": "k"}}
    if name == "arff":
        files["view"], files["id"], files["gram"] = {"arff": "arff"}, "none", {}
    schema = read_dataset(Source("y", "y", **files)).schema
    for _ in range(40):
        text = FILES[name]
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text) + 1)
            text = text[:at] + rng.choice(SCRAPS) + text[at + rng.choice([0, 1, 1, 3, 30]) :]
        Path(name).write_text(text)
        for read in (
            lambda: read_dataset(Source("y", "y", **files)),
            lambda: read_dataset(Source(name, "last", test=name)),
            lambda: read_samples(Source(**files), schema),
        ):
            try:
                data = read()
            except InputError as error:
                assert "\n" not in str(error), text
                outcomes.add("refused")
            else:
                outcomes.add("read")
                assert all(len(rows) == len(data.samples) for rows in data.samples.absent.values())
                assert np.isfinite(getattr(data, "target", 0)).all(), text
    assert outcomes == {"read", "refused"}
