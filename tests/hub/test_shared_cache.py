"""Downloads that overlap without working locks, and what stopped downloads leave behind."""

import hashlib
import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download, scan_cache_dir

from support.drivers import drive
from support.runner import BINARY, HANG_SECONDS, broken_flock, wait_until

NAME = "owner/model"
WEIGHTS = "model.safetensors"
CONTENT = b"the content of the weights"
ETAG = hashlib.sha256(CONTENT).hexdigest()
REQUEST = {"model": NAME, "find": ["config.json", WEIGHTS]}
FIRST_PART = 5
DAY_SECONDS = 24 * 3600


@pytest.fixture
def blobs(hub, tmp_path):
    hub.commit(NAME, {"config.json": "{}", WEIGHTS: CONTENT}, model=True)
    return tmp_path / "hub/models--owner--model/blobs"


def weights_in(output):
    return Path(json.loads(output)["find"][1])


def first_bytes(hub):
    return [request.first_byte for request in hub.requests if request.method == "GET" and request.to_storage]


def partial_files(blobs):
    return sorted(blobs.parent.rglob("*.incomplete"))


def leave(path, content, days=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    os.utime(path, (time.time() - days * DAY_SECONDS,) * 2)
    return path


@contextmanager
def held_halfway(hub, blobs):
    """A process that has the first part of the weights, and the event that lets it have the rest."""
    go_on = threading.Event()

    def hold(request):
        if request.method != "GET" or not request.to_storage or len(first_bytes(hub)) > 2:
            return None
        if request.first_byte == 0:
            return replace(hub.answer(request), cut_after=FIRST_PART)
        go_on.wait(HANG_SECONDS)
        return None

    hub.intercept = hold
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([BINARY.with_name("hub_driver")], text=True, **pipes) as process:
        try:
            json.dump(REQUEST, process.stdin)
            process.stdin.close()
            wait_until(lambda: len(first_bytes(hub)) == 2)
            assert [path.read_bytes() for path in partial_files(blobs)] == [CONTENT[:FIRST_PART]]
            yield process, go_on
        finally:
            process.kill()
            go_on.set()


@pytest.mark.parametrize("symlinks", [True, False])
@pytest.mark.parametrize("mode", ["fail", "noop"])
def test_of_two_downloads_the_first_to_finish_is_kept(hub, blobs, monkeypatch, mode, symlinks):
    for name in ("LD_PRELOAD", "BROKEN_FLOCK"):
        monkeypatch.setenv(name, broken_flock(mode)[name])
    monkeypatch.setenv("HF_HUB_DISABLE_SYMLINKS", "0" if symlinks else "1")
    with held_halfway(hub, blobs) as (slower, go_on):
        (its_partial,) = partial_files(blobs)
        quicker = drive("hub", REQUEST)
        weights = weights_in(quicker.stdout)
        inodes = weights.lstat().st_ino, weights.stat().st_ino
        assert [(path, path.read_bytes()) for path in partial_files(blobs)] == [(its_partial, CONTENT[:FIRST_PART])]
        go_on.set()
        assert slower.wait(HANG_SECONDS) == 0
        assert weights_in(slower.stdout.read()) == weights
        logs = [quicker.stderr, slower.stderr.read()]

    assert (weights.lstat().st_ino, weights.stat().st_ino) == inodes
    assert weights.read_bytes() == CONTENT
    assert partial_files(blobs) == []
    for log in logs:
        assert ["cannot lock files in" in line for line in log.splitlines()] == [True] * (mode == "fail")
    assert scan_cache_dir(blobs.parents[1]).warnings == []
    assert Path(hf_hub_download(NAME, WEIGHTS, local_files_only=True)) == weights


def test_a_killed_download_goes_on_where_it_stopped(hub, blobs):
    with held_halfway(hub, blobs) as (process, _):
        process.kill()
    assert weights_in(drive("hub", REQUEST).stdout).read_bytes() == CONTENT
    assert first_bytes(hub) == [0, FIRST_PART, FIRST_PART]
    assert partial_files(blobs) == []


@pytest.mark.parametrize(
    ("start", "expected"), [(CONTENT[:FIRST_PART], [FIRST_PART]), (bytes(FIRST_PART), [FIRST_PART, 0])]
)
def test_a_download_on_another_machine_is_built_on_and_left_alone(hub, blobs, start, expected):
    theirs = leave(blobs / f"{ETAG}.elsewhere-1-0.incomplete", start)
    assert weights_in(drive("hub", REQUEST).stdout).read_bytes() == CONTENT
    assert first_bytes(hub) == expected
    assert [(path, path.read_bytes()) for path in partial_files(blobs)] == [(theirs, start)]


def test_without_a_hash_a_download_that_may_be_live_is_not_built_on(hub, blobs):
    def mirror(request):
        reply = hub.answer(request)
        return replace(reply, headers=reply.headers | {"X-Linked-Etag": "no-hash"}) if reply.status == 302 else reply

    hub.intercept = mirror
    leave(blobs / "no-hash.elsewhere-1-0.incomplete", bytes(FIRST_PART))
    assert weights_in(drive("hub", REQUEST).stdout).read_bytes() == CONTENT
    assert (blobs / "no-hash").exists()


def test_leftovers_go_once_they_have_no_writer_and_no_use(blobs):
    drive("hub", REQUEST)
    kept = [
        leave(blobs / f"{ETAG}.live-1-0.incomplete", b"t"),
        leave(blobs / "unfinished.dead-1-0.incomplete", b"t", days=2),
        leave(blobs.parent / "refs.live-1-0.incomplete", b"t"),
    ]
    leave(blobs / f"{ETAG}.dead-1-0.incomplete", b"t", days=2)
    leave(blobs / "forgotten.dead-1-0.incomplete", b"t", days=8)
    leave(blobs.parent / "refs.dead-1-0.incomplete", b"t", days=2)
    drive("hub", REQUEST)
    assert partial_files(blobs) == sorted(kept)


def test_a_link_to_a_blob_that_is_gone_is_replaced(blobs):
    weights = weights_in(drive("hub", REQUEST).stdout)
    weights.unlink()
    weights.symlink_to("../../blobs/gone")
    assert weights_in(drive("hub", REQUEST).stdout).read_bytes() == CONTENT
