"""What the studies share: downloads, resuming and clusters; and the quick mode of the smaller ones."""

import functools
import gzip
import hashlib
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import joblib
import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl
from comparisons import datasets, readings, sources, textbook
from comparisons.runner import run_tasks
from comparisons.shift import hahn1, rba

from .seeds import seed_of

CONTENT = b"a,b\n1,2\n"


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A local server with one table, plain and zipped."""
    (tmp_path / "plain.csv").write_bytes(CONTENT)
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        archive.writestr("folder/zipped.csv", CONTENT)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url, checksum = f"http://127.0.0.1:{server.server_port}", hashlib.sha256(CONTENT).hexdigest()
        listed = {
            "plain.csv": (f"{url}/plain.csv", checksum),
            "zipped.csv": (f"{url}/set.zip", checksum),
            "altered.csv": (f"{url}/plain.csv", "0" * 64),
            "gone.csv": (f"{url}/gone.csv", checksum),
        }
        monkeypatch.setattr(sources, "SOURCES", listed)
        monkeypatch.setattr(sources.pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.delenv(sources.FOLDER_VARIABLE, raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield tmp_path
        server.shutdown()


@pytest.mark.parametrize(("name", "served"), [("plain.csv", "plain.csv"), ("zipped.csv", "set.zip")])
def test_a_download_is_checked_and_cached(publisher, name, served):
    assert sources.locate(name).read_bytes() == CONTENT
    (publisher / served).unlink()
    assert sources.locate(name).read_bytes() == CONTENT


@pytest.mark.parametrize("name", ["altered.csv", "gone.csv", "unlisted.csv"])
def test_without_the_data_the_message_says_what_to_do(publisher, name):
    with pytest.raises(sources.DataUnavailable, match=f"Put {name} in a folder and set PPL_MODELS_DATA"):
        sources.locate(name)


@pytest.mark.parametrize("member", [None, "zipped.csv", "other.csv"])
def test_a_bad_download_is_not_cached(publisher, member):
    good = (publisher / "set.zip").read_bytes()
    (publisher / "set.zip").write_bytes(b"<html>Down for maintenance</html>")
    if member:
        with zipfile.ZipFile(publisher / "set.zip", "w") as archive:
            archive.writestr(member, b"other content")
    with pytest.raises(sources.DataUnavailable):
        sources.locate("zipped.csv")
    (publisher / "set.zip").write_bytes(good)
    assert sources.locate("zipped.csv").read_bytes() == CONTENT


def test_workbooks_and_lists_of_names_may_be_gzipped(tmp_path, monkeypatch):
    pd.DataFrame([range(9)]).to_excel(tmp_path / "book.xlsx", index=False)
    files = {
        "Concrete_Data.xls": (tmp_path / "book.xlsx").read_bytes(),
        "communities.names": b"@attribute communityname\r\n@attribute fold\r\n@attribute state\r\n",
        "communities.data": b"a,1,8\n",
    }
    for name, content in files.items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content))
    monkeypatch.setenv(sources.FOLDER_VARIABLE, str(tmp_path))
    assert datasets.concrete()["strength"].tolist() == [8]
    assert datasets.crime().to_dict("list") == {"state": [8]}


def test_the_users_folder_comes_first(publisher, monkeypatch):
    monkeypatch.setenv(sources.FOLDER_VARIABLE, str(publisher))
    assert sources.locate("plain.csv") == publisher / "plain.csv"


def note_and_square(folder, number):
    if number == 2 and not (folder / "go").exists():
        raise KeyboardInterrupt
    with open(folder / "log", "a") as log:
        log.write(str(number))
    return number**2


def test_an_interrupted_study_resumes(tmp_path):
    tasks = [(tmp_path, number) for number in range(4)]
    with pytest.raises(KeyboardInterrupt):
        run_tasks(note_and_square, tasks, tmp_path)
    (tmp_path / "go").touch()
    assert run_tasks(note_and_square, tasks, tmp_path) == [0, 1, 4, 9]
    assert (tmp_path / "log").read_text() == "0123"


def test_a_dask_cluster_gives_the_serial_results(tmp_path):
    distributed = pytest.importorskip("distributed")
    tasks, shift = [("simulated", seed_of(seed)) for seed in range(3)], rba.paper_setting("simulated")
    models = [ppl.RobustRegressor(), ppl.LeastSquaresRegressor()]

    def results(out, jobs):
        compared = ppl.compare(models, shift.X_source, shift.y_source, cv=4, n_jobs=jobs)
        return pd.DataFrame(run_tasks(rba.score, tasks, out, jobs)), compared.table

    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        with joblib.parallel_config(backend="dask"), distributed.get_task_stream(client) as stream:
            parallel = results(tmp_path / "cluster", -1)
        assert stream.data
    for on_cluster, in_series in zip(parallel, results(tmp_path / "serial", 1), strict=True):
        pd.testing.assert_frame_equal(on_cluster, in_series)


@pytest.mark.parametrize(("study", "table"), [(rba, "rba-log-loss"), (hahn1, "hahn1-log-loss")])
def test_quick_mode(study, table, run_quick):
    assert run_quick(study, table).notna().all(axis=None)


@pytest.mark.statistical
def test_on_hahn1_rba_widens_where_the_source_ends_and_beats_least_squares(data_folder):
    table, widening, gains = datasets.hahn1(), [], []
    models = ppl.RobustRegressor(), ppl.LeastSquaresRegressor(plug_in=True)
    for seed in range(16):
        shift = hahn1.biased_source(table, seed_of(seed))
        robust, line = (shift.fit(model).predict_dist(shift.X_target) for model in models)
        cold, hot = robust.std()[shift.X_target["temperature"].argsort().to_numpy()[[0, -1]]]
        widening.append(np.log(cold / hot))
        gains.append(np.log(shift.log_loss(line) / shift.log_loss(robust)))
    assert np.mean(widening) > 0.2 - 4 * 0.13 / np.sqrt(16)  # one split's is 0.2 ± 0.13
    assert np.mean(gains) > 0.5 - 4 * 0.28 / np.sqrt(16)  # one split's is 0.5 ± 0.28


def test_least_squares_is_statsmodels_on_real_tables(run_quick):
    figures = run_quick(textbook, "textbook")["value"]
    assert figures["fits"] > 10
    assert figures["fits that differ"] == 0


def test_readings_find_what_is_planted_in_real_tables(run_quick):
    found = run_quick(readings, "readings-planted")["found"]
    assert found["copies: a third of the rows twice"] > found["copies: none, the outcome shuffled"] == 0
