import errno
import gzip
import subprocess
import sys
from pathlib import Path

import pytest

from tidewheel import atomic, atomic_path


def test_the_file_appears_only_at_the_end(tmp_path):
    target = tmp_path / "out/2026.csv"
    with atomic_path(target) as staged:
        subprocess.run(["sh", "-c", 'echo whole > "$0"', staged], check=True)
        assert not list(target.parent.glob("*.csv"))
    assert target.read_text() == "whole\n"
    assert list(target.parent.iterdir()) == [target]
    assert not staged.parent.exists()


def test_an_error_keeps_the_old_file(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(target) as staged:
        staged.write_text("half")
        raise KeyboardInterrupt
    assert target.read_text() == "old"
    assert not staged.parent.exists()


def test_writing_nothing_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="Nothing was written"), atomic_path(tmp_path / "a"):
        pass


def test_links_and_modes_are_kept(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    with atomic_path(link) as staged:
        staged.write_text("new")
    assert link.is_symlink()
    assert (real.read_text(), real.stat().st_mode & 0o777) == ("new", 0o600)


def test_writers_that_go_by_the_extension(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    for name in ("a.parquet", "a.csv.gz"):
        with atomic_path(tmp_path / name) as staged:
            duckdb.sql(f"copy (select 1 as n) to '{staged}'")
    assert (tmp_path / "a.parquet").read_bytes().startswith(b"PAR1")
    assert gzip.decompress((tmp_path / "a.csv.gz").read_bytes()) == b"n\n1\n"


def test_a_rename_between_mounts_falls_back_on_a_copy(tmp_path, monkeypatch):
    replace = Path.replace

    def within_mount(source, target):
        if tmp_path not in source.parents:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", within_mount)
    monkeypatch.setattr(atomic, "_staging_place", lambda destination: tmp_path.parent)
    with atomic_path(tmp_path / "out") as staged:
        staged.write_text("whole")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["whole"]


def test_importing_tidewheel_imports_nothing_else():
    script = "import sys; a = set(sys.modules); import tidewheel; print(*set(sys.modules) - a)"
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"tidewheel"]
