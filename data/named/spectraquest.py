"""The SpectraQuest gearbox (Y. Pandya and A. Parey, 2018): healthy or with a broken tooth."""

from .archives import Archive, read_checksums

NAME = "spectraquest"
LOADS = {"train": range(0, 60, 10), "test": range(60, 100, 10), "all": range(0, 100, 10)}  # percent
MEMBERS = {"healthy": "Healthy Data/h30hz{}.txt", "broken": "BrokenTooth Data/b30hz{}.txt"}

ARCHIVE = Archive(
    "gearboxdata.zip",
    ("https://data.openei.org/files/623/gearboxdata.zip",),
    read_checksums("spectraquest.sha256"),
)


def is_name(data: object) -> bool:
    return isinstance(data, str) and data.lower() == NAME
