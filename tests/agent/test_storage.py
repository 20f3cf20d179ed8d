"""Disks are files here, on which the real mkfs and blkid work. Units are judged by the real systemd-analyze."""

import hashlib
import os
import subprocess
from pathlib import Path

import pytest

from agent import apt, bundle, layout
from agent.autorelease import unit as auto_release
from agent.failure import HostFailure
from agent.jobs import disks, mounts, services, systemd
from agent.transport import worker
from agent.transport.worker import Host

HOST = Host(0, ["10.0.0.1"], {})
SIZE = 2**30
ODD = """it's "$(touch ran)" 100%h é-x.y"""


@pytest.fixture(autouse=True)
def calls(tmp_path, monkeypatch):
    """The file in which systemctl and apt-get only note what they were asked."""
    scripts = dict.fromkeys(["systemctl", "journalctl", "apt-get"], f'echo "${{0##*/}} $*" >> {tmp_path}/calls')
    for name, script in {**scripts, "sudo": 'shift; exec env "$@"'}.items():
        layout.write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n", 0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin:/usr/sbin:/sbin")
    monkeypatch.setenv("USER", "tpu")
    monkeypatch.setattr(worker, "progress", print)
    probe = Path(disks.__file__).parents[1].joinpath("probes") / "blank_probe.py"
    monkeypatch.setitem(bundle.sources, "agent.probes.blank_probe", probe.read_text())
    return tmp_path / "calls"


def device(number=1, size=SIZE, make=(), at=None):
    path = layout.system(f"/dev/disk/by-id/google-persistent-disk-{number}")
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "wb") as file:
        file.truncate(size)
        for offset, data in (at or {}).items():
            file.seek(offset)
            file.write(data)
    if make:
        subprocess.run([*make, path], check=True, capture_output=True)
    return path


def mount(name="data", path="/mnt/data", read_only=False, **clues):
    disk = {"name": name, "sizeGb": 1, "position": 1, "attached": 1, **clues}
    mounts.mount(HOST, {"name": name, "path": path, "readOnly": read_only, "disk": disk})
    return layout.records("mounts")[name]


def fingerprint(path):
    with open(path, "rb") as file:
        return path.stat().st_blocks, hashlib.sha256(file.read(2**24)).hexdigest()


def verify(unit):
    result = subprocess.run(["systemd-analyze", "verify", systemd.path_of(unit)], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert not [line for line in result.stderr.splitlines() if str(layout.system("")) in line or unit in line]


@pytest.fixture
def as_if_mounted(monkeypatch):
    monkeypatch.setattr(mounts, "fit", lambda *_: None)


def test_a_blank_disk_is_formatted_once(as_if_mounted):
    path = device()
    uuid = mount()["uuid"]
    assert disks.examine(path).tags == {"TYPE": "ext4", "UUID": uuid}
    before = fingerprint(path)
    mounts.remove(HOST, {"name": "data", "disk": "another"})
    assert list(layout.records("mounts")) == ["data"]
    mounts.remove(HOST, {"name": "data", "disk": "data"})
    assert not layout.records("mounts")
    assert (mount()["uuid"], fingerprint(path)) == (uuid, before)


ONE_PARTITION = {446: bytes.fromhex("00000000830000000008000000100000"), 510: b"\x55\xaa"}


@pytest.mark.parametrize(
    "contents",
    [{0: b"raw tokens"}, {5_000_000: b"\1"}, {SIZE // 2: b"\1"}, {SIZE - 1: b"\1"}, ONE_PARTITION],
    ids=["start", "after a gap", "middle", "end", "partition table"],
)
def test_a_disk_with_data_is_never_formatted(contents):
    path = device(at=contents)
    before = fingerprint(path)
    with pytest.raises(HostFailure, match="so it was not formatted"):
        mount()
    assert fingerprint(path) == before


def test_a_disk_is_not_formatted_when_blkid_cannot_run(tmp_path):
    path = device()
    layout.write(tmp_path / "bin/blkid", "#!/bin/sh\nexit 4\n", 0o755)
    with pytest.raises(HostFailure, match="left alone"):
        mount()
    assert path.stat().st_blocks == 0


def test_a_read_only_disk_is_not_formatted_and_its_journal_is_not_replayed():
    device()
    with pytest.raises(HostFailure, match="blank and read-only"):
        mount(read_only=True)
    device(make=["mkfs.ext4"])
    assert "Options=ro,noload,nofail\n" in mount(read_only=True)["text"]


def test_a_disk_is_found_where_an_earlier_one_has_left_a_gap(as_if_mounted):
    second = device(2, make=["mkfs.ext4"])
    assert mount("old", "/mnt/old")["uuid"] == disks.examine(second).tags["UUID"]
    first, _ = device(1), device(0)
    assert mount("new", "/mnt/new", position=2, attached=2)["uuid"] == disks.examine(first).tags["UUID"]


def test_a_device_of_another_size_is_not_taken_for_the_disk():
    path = device(size=2 * SIZE)
    with pytest.raises(HostFailure, match=r"cannot tell which device .* \(2 GiB\)"):
        mount()
    assert path.stat().st_blocks == 0


def test_a_mount_hides_no_files_and_takes_no_other_mounts_place(as_if_mounted):
    device()
    layout.write(layout.system("/mnt/full/notes"), "mine")
    with pytest.raises(HostFailure, match="is not empty"):
        mount(path="/mnt/full")
    mount()
    with pytest.raises(HostFailure, match='the SliceMount "data" has this path'):
        mount("other")


def test_systemd_takes_the_units_whatever_the_paths(as_if_mounted, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / ODD))
    device()
    record = mount(path=f"/mnt/{ODD}")
    assert record["unit"] == subprocess.check_output(
        ["systemd-escape", "--path", "--suffix=mount", record["where"]], text=True
    ).rstrip("\n")
    verify(record["unit"])
    systemd.install("pulumi-tpu-job.service", services.unit_text("job", 30))
    verify("pulumi-tpu-job.service")


def test_a_bucket_installs_gcsfuse_with_a_key_for_its_repository_alone(calls, tmp_path, monkeypatch):
    monkeypatch.setattr(mounts.shutil, "which", lambda _: None)
    layout.write(layout.system("/etc/os-release"), "ID=ubuntu\nVERSION_CODENAME=jammy\n")
    layout.write(tmp_path / "key", "KEY")
    source = {"key": (tmp_path / "key").as_uri(), "repository": "file:/apt", "renameDirLimit": "9"}
    mounts.mount(HOST, {"name": "b", "path": "~/b", "readOnly": True, "bucket": "data/run 1", "gcsfuse": source})

    key = layout.system("/usr/share/keyrings/pulumi-tpu-gcsfuse.asc")
    listing = layout.system("/etc/apt/sources.list.d/gcsfuse.list")
    assert (key.read_text(), listing.read_text()) == ("KEY", f"deb [signed-by={key}] file:/apt gcsfuse-jammy main\n")
    assert "install gcsfuse\n" in calls.read_text()
    record = layout.records("mounts")["b"]
    options = f"ro,_netdev,nofail,allow_other,implicit_dirs,uid={os.getuid()},gid={os.getgid()},only_dir=run 1"
    assert f"What=data\nType=gcsfuse\nOptions={options},rename_dir_limit=9\n" in record["text"]
    verify(record["unit"])


def test_a_bucket_keeps_the_options_of_an_earlier_release_until_its_mount_is_replaced(calls, monkeypatch):
    monkeypatch.setattr(mounts.shutil, "which", lambda _: "gcsfuse")
    args = {"name": "b", "path": "~/b", "readOnly": False, "bucket": "data", "gcsfuse": {"renameDirLimit": "9"}}
    mounts.mount(HOST, args)
    record = layout.home() / "mounts/b/spec.json"
    record.write_text(record.read_text().replace(",rename_dir_limit=9", ""))
    assert (mounts.mount(HOST, args), "stop" in calls.read_text()) == (False, False)
    assert (mounts.mount(HOST, {**args, "again": True}), "stop" in calls.read_text()) == (True, True)


def test_a_lock_that_apt_never_lets_go_ends_the_wait(tmp_path, monkeypatch):
    layout.write(
        tmp_path / "bin/apt-get", "#!/bin/sh\necho 'E: Could not get lock /var/lib/apt/lists/lock'; exit 100", 0o755
    )
    monkeypatch.setattr(apt, "LOCK_SECONDS", 0)
    with pytest.raises(HostFailure) as failure:
        apt.install("python3-pip")
    assert failure.value.finding.kind == "apt"


@pytest.mark.parametrize("value", ["a\nExecStart=/bin/true", "a\\"])
def test_no_value_adds_a_line_to_a_unit(value):
    with pytest.raises(ValueError, match="line break"):
        systemd.render({"Mount": {"Where": value}})


def test_the_unit_of_auto_release_is_sound():
    systemd.put(systemd.path_of(auto_release.UNIT), auto_release.unit_text().encode())
    verify(auto_release.UNIT)
