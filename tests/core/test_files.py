import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ppl_models.core.files import staged

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs file modes and signals")


def write(folder, names, text):
    with staged(folder) as scratch:
        for name in names:
            (scratch / name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_a_replaced_file_keeps_its_mode_and_a_new_one_gets_the_usual(tmp_path, mode):
    (tmp_path / "usual").touch()
    (tmp_path / "a").touch()
    (tmp_path / "a").chmod(mode)
    write(tmp_path, "ab", "new")
    assert contents(tmp_path) == {"usual": "", "a": "new", "b": "new"}
    assert (tmp_path / "a").stat().st_mode & 0o777 == mode
    assert (tmp_path / "b").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize("failure", [PermissionError, KeyboardInterrupt])
@pytest.mark.parametrize("locked", "abcd")
def test_if_one_replace_fails_the_earlier_set_stays_whole(tmp_path, monkeypatch, locked, failure):
    def replace(path, target):
        if target.name == locked:
            raise failure
        os.replace(path, target)

    write(tmp_path, "acd", "earlier")
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(failure):
        write(tmp_path, "abcd", "new")
    assert contents(tmp_path) == dict.fromkeys("acd", "earlier")


@posix_only
def test_sigterm_leaves_no_scratch_folder(tmp_path):
    write(tmp_path, "a", "earlier")
    program = (
        "import pathlib, signal, sys; from ppl_models.core.files import staged\n"
        "with staged(pathlib.Path(sys.argv[1])) as scratch:\n"
        "    (scratch / 'a').write_text('new'); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", program, tmp_path]).returncode == 128 + signal.SIGTERM
    assert contents(tmp_path) == {"a": "earlier"}


def test_writing_works_in_a_thread_and_leaves_the_signal_handler_as_it_was(tmp_path):
    handler = signal.getsignal(signal.SIGTERM)
    write(tmp_path, "a", "main")
    with ThreadPoolExecutor() as pool:
        pool.submit(write, tmp_path, "b", "thread").result()
    assert contents(tmp_path) == {"a": "main", "b": "thread"}
    assert signal.getsignal(signal.SIGTERM) == handler
