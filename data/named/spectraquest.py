"""The SpectraQuest gearbox (Y. Pandya and A. Parey, 2018): healthy or with a broken tooth."""

from .archives import Archive

NAME = "spectraquest"
LOADS = {"train": range(0, 60, 10), "test": range(60, 100, 10), "all": range(0, 100, 10)}  # percent
MEMBERS = {"healthy": "Healthy Data/h30hz{}.txt", "broken": "BrokenTooth Data/b30hz{}.txt"}

ARCHIVE = Archive(
    "gearboxdata.zip",
    ("https://data.openei.org/files/623/gearboxdata.zip",),
    {
        "BrokenTooth Data/b30hz0.txt": (
            "64b0c0a3e1198e46c3bba0c4388e1f7680cfb2644a77be10fc0566745f96e05f"
        ),
        "BrokenTooth Data/b30hz10.txt": (
            "dfa22b726e1730e16c2fbbd6e073b252023a6a9e6f8e77beb21fef502127ef10"
        ),
        "BrokenTooth Data/b30hz20.txt": (
            "adbe58ea1fddc183a898849490ea3f00c3364a1733fc683a2585d94380ece683"
        ),
        "BrokenTooth Data/b30hz30.txt": (
            "656db38848caf7c6afd26f4b2404d7569322e93cfd66e4f60a7f25ddfd6f1e97"
        ),
        "BrokenTooth Data/b30hz40.txt": (
            "00de57e70dd6265a67dee7047bda63606158066c038783b28c5e72f48085f753"
        ),
        "BrokenTooth Data/b30hz50.txt": (
            "f0bca0fae4ae5f98beb58c7a104e45dcfefa696c19f6d9a9672d46e795cf7dcb"
        ),
        "BrokenTooth Data/b30hz60.txt": (
            "f08d78e7158da79c67901bd54191d87834e4361ec7fe167d3e32da25c0313c46"
        ),
        "BrokenTooth Data/b30hz70.txt": (
            "9c9caca7c16fa5ab45f075eac6890d2d60c78f83b99c188c3e7f8fd3faa8d52c"
        ),
        "BrokenTooth Data/b30hz80.txt": (
            "4c19f1d71d31e965fa5a27308cb821345a2a69963d778dfd6762e79a195a3069"
        ),
        "BrokenTooth Data/b30hz90.txt": (
            "15b91abd4df6b7f0af4ffd2cc80087bda26d116c6986707273960c3d43d1fc2e"
        ),
        "Healthy Data/h30hz0.txt": (
            "feceab0b2964a8bb6cd24d2d5760afb7b2fec9d4a57c99780cb646f41316e30c"
        ),
        "Healthy Data/h30hz10.txt": (
            "e00b31c19ad4ef377b5ea0d5685873c66c1b6ece7e07286132ad6c2e456019da"
        ),
        "Healthy Data/h30hz20.txt": (
            "aaa6f89c111c7e856d7f85752feba6e32ede703f902473ab1e5f5d5c1b43ac10"
        ),
        "Healthy Data/h30hz30.txt": (
            "b442d7064d49f5041ae1aaed42190939a6e91de1e4a6eca5720af43bf2076ad8"
        ),
        "Healthy Data/h30hz40.txt": (
            "904d0987449d88068c9bd3c9009b4ef6c55455392eb1040d487ea0ddf0ea4e7e"
        ),
        "Healthy Data/h30hz50.txt": (
            "ec94134513bdcbdb42b06260989d55b5d275624ef3ed2a7e863308f9b94f8a88"
        ),
        "Healthy Data/h30hz60.txt": (
            "476db85847c6cfc24846fb3cf8e4d547cd46519ab01a4e09fc3557a2a76d4031"
        ),
        "Healthy Data/h30hz70.txt": (
            "9857cf4423baf380ece13a3a99462e484440e6ee23d3df4ee6edbfc367748d80"
        ),
        "Healthy Data/h30hz80.txt": (
            "44f67dbff52620badbad7b788649ca75734436bdfa5d0646dfea78b76f680a06"
        ),
        "Healthy Data/h30hz90.txt": (
            "c93e7140049a7f23be8b2c8ebb05d962c0cb4ff593f2ad61e9a260421844151d"
        ),
    },
)


def is_name(data: object) -> bool:
    return isinstance(data, str) and data.lower() == NAME
