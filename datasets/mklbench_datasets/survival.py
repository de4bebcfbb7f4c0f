"""The leaderboard's survival tables: twenty from the benchmark of Burk et al.

They keep all their rows, since with so few columns equal rows are different subjects. Columns that
are known only once follow-up has begun are dropped.
"""

from typing import ClassVar, NamedTuple

import pandas as pd

from mklbench import Dataset, RealData, Suite, hookimpl, make_dataset
from mklbench_datasets.declaring import declared
from mklbench_datasets.downloads import GITHUB, fetch
from mklbench_datasets.table_files import as_numbers

ADDRESS = (
    f"{GITHUB}/slds-lmu/paper_2023_survival_benchmark/68e556353ae4c9e61068be57f20e730a8a8badb7"
    "/datasets"
)


class File(NamedTuple):
    """A CSV file with the columns time and status."""

    name: str
    sha256: str
    later: str = ""  # the columns to drop, separated by spaces


class SurvivalTable(RealData):
    """A base for the survival tables."""

    file: ClassVar[File]

    def load(self) -> Dataset:
        path = fetch(f"{ADDRESS}/{self.file.name}", self.file.sha256)
        table = pd.read_csv(path, dtype=str).apply(as_numbers)
        times, events = table.pop("time"), table.pop("status")
        features = table.drop(columns=self.file.later.split())
        words = list(features.select_dtypes(exclude="number"))
        return make_dataset(features, times, event=events, categorical=words)


SOURCES = {
    "aids": (
        "Death in a trial of two drugs against AIDS (R package JM)",
        File("aids.id.csv", "b006b6abde484d98758aafeef82ab1893fdc313c30e22e7c01b34cff5b80149f"),
    ),
    "bladder": (
        "Recurrence of bladder cancer (Sylvester et al.; R package frailtyHL)",
        File("bladder0.csv", "3bd218435a1a738c6121b9d66f2b0b0fe547c03899951e11c9a3650689ff1ee9"),
    ),
    "channing": (
        "Death in a retirement home (R package KMsurv)",
        File("channing.csv", "f90365bc948fd665cc048a2a4bbbc90ac1c5c3c1979a47dfc4b46d53b299b914"),
    ),
    "cost": (
        "Death in the Copenhagen stroke study (R package pec)",
        File("cost.csv", "7efd5dc9498a629420a23f040f3c8be193854706c04ab13107c9f20da2ff8a7c"),
    ),
    "divat": (
        "Failure of a second kidney transplant (DIVAT; R package RISCA)",
        File("dataSTR.csv", "43ad8df192833dd005fd3e62161916320d85ab60fbac3eaec9bb1085e7ed55ef"),
    ),
    "e1684": (
        "Relapse of melanoma (Kirkwood et al.; R package smcure)",
        File("e1684.csv", "7ae83e7921ad9bbea8f71025eb58a8ca3d9c6006db28ac60a90cff3bf68ebef7"),
    ),
    "fda": (
        "Approval of new drugs (Carpenter; R package simPH)",
        File(
            "CarpenterFdaData.csv",
            "fe2016c53e06e47c20c24a2cc8974b853008b13bf17c0eb2a8d28247c6aa6320",
        ),
    ),
    "grace": (
        "Death after a coronary event (R package mlr3proba)",
        File(
            "grace.csv",
            "4e63ceb543e5de2ccc6673608ed3433f5a12664d8975ac30205aa635911dd501",
            later="los revasc revascdays",
        ),
    ),
    "kidtran": (
        "Death after a kidney transplant (R package KMsurv)",
        File("kidtran.csv", "2a955b4ede562d62f05b54474d217a5d59e82dbe8304699c0bf43cc0bbff0c64"),
    ),
    "liver": (
        "Death in a trial on cirrhosis (R package joineR)",
        File("liver.csv", "ffa318bcae6f9fcaac8d34cb77fa42bf98beb59999422726a8469b473eea8d61"),
    ),
    "lung": (
        "Death from lung cancer (R package survival)",
        File("lung.csv", "d00b33119908e78f035802138bf23f40bc44a307f5ae8743d89202b9080f3d09"),
    ),
    "mgus": (
        "Death with monoclonal gammopathy (R package survival)",
        File("mgus.csv", "2da917ccfd2b33bb02bdca52b4308ef79eab3d3f6ececdd074b96c777ff12917"),
    ),
    "ova": (
        "Death from ovarian cancer (R package dynpred)",
        File("ova.csv", "1466d3796adac5732207350dccfed7860bd36c592a4d0ea72b16258e7a6a7967"),
    ),
    "relsurv": (
        "Death in a study of relative survival (Pohar and Stare; R package relsurv)",
        File("rdata.csv", "3a63fc52ee536468e9f196eace0c41d251e402a40d1f2130fd96ed5f67d9b6cb"),
    ),
    "reinfection": (
        "Reinfection with a venereal disease (R package KMsurv)",
        File("std.csv", "eb28ea0f250b2df5939161129dc9ff65777f818b0d59961fdf674cbfe6c7ab33"),
    ),
    "tumor": (
        "Death after surgery for a tumour (R package pammtools)",
        File("tumor.csv", "10b2fe70e9c93c40ceedc37a58b7251577ee030846affb7182bca6420fd613ca"),
    ),
    "uis": (
        "Return to drug use (R package quantreg)",
        File("uis.csv", "e3c2289c8e35e6f24a6b7a48be65f4f91dca709fdb19d5f98205348101072e80"),
    ),
    "veteran": (
        "Death from lung cancer among veterans (R package survival)",
        File("veteran.csv", "7edfa772e3b2ed36e4f4488ff8066d3c312ed68b5d5d943e8051ba70b5d85b14"),
    ),
    "wbc1": (
        "Death from chronic myeloid leukaemia (R package dynpred)",
        File("wbc1.csv", "8fc18050c9b0f8e102dc1d28d98d2b70dcd4ea99275bc61079cd4fe1cc31307d"),
    ),
    "whas": (
        "Death in the Worcester heart attack study (R package mlr3proba)",
        File(
            "whas.csv",
            "d52d3fba83c60d25e2148c3c7c67d65bc27d41175661b8030aebf624a55e55dd",
            later="lenstay",
        ),
    ),
}


class SurvivalTables(Suite):
    """The leaderboard's survival tables; needs the network once, or MKLBENCH_DATA"""

    name = "survival-suite"
    members = tuple(SOURCES)


@hookimpl
def mklbench_datasets() -> list[type]:
    return [*declared(SurvivalTable, SOURCES), SurvivalTables]
