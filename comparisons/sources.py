"""Where the studies' public data comes from. docs/data.md credits each file."""

import gzip
import io
import os
import zipfile
from pathlib import Path

import pooch

FOLDER_VARIABLE = "PPL_MODELS_DATA"

UCI = "https://archive.ics.uci.edu"
UCI_ML = f"{UCI}/ml/machine-learning-databases"
GITHUB = "https://raw.githubusercontent.com"
OPYA = f"{GITHUB}/OPyAProject/OPyA/f31a111781daec1166fde628648269849ef89cbe/data"

# Each file's address, or that of the zip archive that holds it, and the SHA-256 of the file itself.
SOURCES = {
    "Hahn1.dat": (
        "https://www.itl.nist.gov/div898/strd/nls/data/LINKS/DATA/Hahn1.dat",
        "7e885af48e18a222033a66cb22b491f0f5bc761b652142c0d9b28132daf63956",
    ),
    "airfoil_self_noise.dat": (
        f"{UCI}/static/public/291/airfoil+self+noise.zip",
        "74c75fd71783f1e6b71f8a622b993dc592897a97cd689c5090a07147a1b097b3",
    ),
    "Concrete_Data.xls": (
        f"{UCI_ML}/concrete/compressive/Concrete_Data.xls",
        "710076c66b9ca3f8050e7942f3dcbdbe04013534daeb0077ffd3079a52d8e0c4",
    ),
    "housing.data": (
        f"{UCI_ML}/housing/housing.data",
        "baadf72995725d76efe787b664e1f083388c79ba21ef9a7990d87f774184735a",
    ),
    "communities.data": (
        f"{UCI_ML}/communities/communities.data",
        "09e0b5c07eae24c1efab19b2edee05e160e7f5743b6f31e31eec3d73624da2ea",
    ),
    "communities.names": (
        f"{UCI_ML}/communities/communities.names",
        "d4c5560c798d2c723d4455cdea7c87be59a10327dee20ef175a17eaea1445827",
    ),
    "parkinsons_updrs.data": (
        f"{UCI_ML}/parkinsons/telemonitoring/parkinsons_updrs.data",
        "f2c7d5025dec4e92e7feae367a5f7ccf58789a10ac6b54bdf15976c599f9dd39",
    ),
    "winequality-white.csv": (
        f"{UCI_ML}/wine-quality/winequality-white.csv",
        "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
    ),
    "winequality-red.csv": (
        f"{UCI_ML}/wine-quality/winequality-red.csv",
        "4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
    ),
    "default_features_1059_tracks.txt": (
        f"{UCI}/static/public/315/geographical+original+of+music.zip",
        "8557da3791e17b036763a95a7f16e3f23d20dcd4c5387d4f11aa1ed8c7a0b9ab",
    ),
    "trainingData.csv": (
        f"{UCI}/static/public/310/ujiindoorloc.zip",
        "45ca0128bd12019c976bb4793e407c979c82995d7a5940ab7288620247905168",
    ),
    "validationData.csv": (
        f"{UCI}/static/public/310/ujiindoorloc.zip",
        "5f90c536648cd657b2c516d20c4e0968d4003279ea6bd5d5d5322d3f1e8905c0",
    ),
    "hour.csv": (
        f"{UCI}/static/public/275/bike+sharing+dataset.zip",
        "e03de4ee4ef4dc376ac6e04bf829673c6269e8eba5c60fa121640fa2f829504f",
    ),
    "election-context-2018.csv": (
        f"{GITHUB}/MEDSL/2018-elections-unoffical/master/election-context-2018.csv",
        "9d04bb5bbbb8821692f8dfee2cfa31f91fc933a458af05e52fd0d3b395286513",
    ),
    "data100_2019-01-01_2022-04-30.csv": (
        f"{OPYA}/data100_2019-01-01_2022-04-30.csv",
        "61199d7b7d8f59643f35da2ab1d6bb23cb003febed193741be60b3eb54dad33c",
    ),
    "sp500_sectors.csv": (
        f"{OPYA}/sp500_sectors.csv",
        "c99aaf035fda28bc01e71cf062007876173a671dbfbfe1a4a8389af4234df25c",
    ),
    "GData_utm.csv": (
        f"{GITHUB}/pysal/libpysal/main/libpysal/examples/georgia/GData_utm.csv",
        "f3a54d25d3cb578e3284ba6701e3bc2ba38ce749997e006ed72d6789333fcebe",
    ),
}


class DataUnavailable(RuntimeError):
    """A file is neither in the user's folder nor to be had from its publisher."""


def locate(name: str) -> Path:
    """The file from the folder that PPL_MODELS_DATA names, at any depth, or else a cached download."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        for path in (*Path(folder).rglob(name), *Path(folder).rglob(f"{name}.gz")):
            return path
    advice = f"Put {name} in a folder and set {FOLDER_VARIABLE} to that folder."
    if name not in SOURCES:
        raise DataUnavailable(f"{name} has no public address; docs/data.md describes it. {advice}")
    url, checksum = SOURCES[name]
    try:
        return _download(name, url, checksum)
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise DataUnavailable(f"Could not get {name} from {url} ({error}). {advice}") from error


def read_bytes(name: str) -> bytes:
    """For readers that do not unpack a `.gz` file themselves."""
    path = locate(name)
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def _download(name: str, url: str, checksum: str) -> Path:
    """pooch caches a file only once its checksum is right, so it is given the member and not the archive."""

    def unzip(url: str, output: str, _: object) -> None:
        download = io.BytesIO()
        pooch.HTTPDownloader()(url, download, None)
        with zipfile.ZipFile(download) as archive:
            members = [member for member in archive.namelist() if Path(member).name == name]
            if not members:
                raise ValueError("the archive holds no such file")
            Path(output).write_bytes(archive.read(members[0]))

    downloader = unzip if url.endswith(".zip") else None
    return Path(pooch.retrieve(url, checksum, name, pooch.os_cache("ppl-models"), downloader=downloader))
