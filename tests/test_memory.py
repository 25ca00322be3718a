"""What the process may take, and where arrays go when that is too little."""

import subprocess
import sys
import tempfile
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from fastcluster_nb.runtime import memory

MB = 2**20


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """Lay out a machine that has 100 GB free, and control groups of the test's choosing."""

    def lay_out(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_machine_room", lambda: [100_000 * MB])
    monkeypatch.setattr(memory, "_process_rooms", list)
    return lay_out


def test_a_limit_on_a_group_above_ours_counts(cgroups):
    stat = f"anon {30 * MB}\nfile {60 * MB}\nshmem {10 * MB}\nanon_thp {MB}"
    cgroups(
        "0::/slurm/job/step",
        {
            "slurm/memory.max": 5000 * MB,
            "slurm/memory.stat": stat,
            "slurm/job/memory.max": 100 * MB,
            "slurm/job/memory.stat": stat,
            "slurm/job/step/memory.max": "max",
        },
    )
    assert memory.available_bytes() == 60 * MB
    assert memory.fits(60 * MB) and not memory.fits(61 * MB)


@pytest.mark.parametrize("folder", ["memory/docker/abc", "memory"])  # from outside, and inside
def test_groups_of_version_one(cgroups, folder):
    files = {"memory.limit_in_bytes": 100 * MB, "memory.stat": f"rss 1\ntotal_rss {30 * MB}"}
    files = {f"{folder}/{name}": text for name, text in files.items()}
    cgroups("5:cpu,cpuacct:/other\n4:memory:/docker/abc", files)
    assert memory.available_bytes() == 70 * MB


def test_a_limit_without_a_usage_figure_leaves_room(cgroups):
    cgroups("0::/", {"memory.max": 50_000 * MB})
    assert 30_000 * MB < memory.available_bytes() < 50_000 * MB


def test_without_control_groups_the_machine_decides(cgroups):
    assert memory.available_bytes() == 100_000 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize("limit, usage", [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_ulimit(limit, usage):
    script = f"""if True:
        import psutil, resource
        from fastcluster_nb.runtime.memory import available_bytes
        most = psutil.Process().memory_info().{usage} + 50 * 2**20
        resource.setrlimit(resource.{limit}, (most, most))
        assert 40 * 2**20 < available_bytes() <= 51 * 2**20
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.fixture
def folders(tmp_path, monkeypatch):
    """Scratch folders on a file system in memory, and on a disk that is mounted inside that."""
    in_memory, on_disk = tmp_path.resolve(), tmp_path.resolve() / "disk"
    on_disk.mkdir()
    mounts = [(in_memory, "tmpfs"), (on_disk, "ext4")]
    mounts = [SimpleNamespace(mountpoint=str(at), fstype=kind) for at, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    monkeypatch.setattr(memory, "available_bytes", lambda: 1000)
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    return in_memory, on_disk


def test_spilling_passes_over_folders_in_memory_or_missing(folders, monkeypatch):
    (in_memory, on_disk), tried, make = folders, [], tempfile.TemporaryFile
    monkeypatch.setattr(memory, "_scratch_folders", lambda: [in_memory, on_disk / "no", on_disk])
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda dir: tried.append(dir) or make(dir=dir))
    assert type(memory.roomy_empty((40,), np.float64)) is np.ndarray
    assert isinstance(memory.roomy_empty((100, 2), np.float64), np.memmap)
    assert tried == [on_disk / "no", on_disk]
    assert memory.folder_on_disk() == on_disk


def test_with_no_disk_an_array_takes_memory_or_is_refused(folders, monkeypatch):
    monkeypatch.setattr(memory, "_scratch_folders", lambda: folders[:1])
    assert type(memory.roomy_empty((100,), np.float64)) is np.ndarray
    with pytest.raises(MemoryError, match="TMPDIR"):
        memory.roomy_empty((200,), np.float64)
