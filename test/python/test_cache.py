import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from twins import assert_close, network, points

import smallnn
from smallnn import cache
from smallnn.compiler import Compiler

KEY = cache.key_of(["a"])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SMALLNN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_code_is_compiled_again_only_if_its_entry_is_damaged(folder, spy):
    model, x, runs = network(), points(5)[0], spy(Compiler, "run")

    def predict():
        assert_close(smallnn.compile(model)(x), model(x))
        return len(runs)

    assert [predict(), predict()] == [1, 1]
    [entry] = folder.iterdir()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    whole = entry.read_bytes()
    flipped = whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]
    for count, damaged in enumerate([whole[:-1], b"", flipped], start=2):
        entry.write_bytes(damaged)
        assert [predict(), predict()] == [count, count]


def test_an_entry_under_another_key_is_ignored(folder):
    other = cache.key_of(["b"])
    cache.store(KEY, b"code")
    (folder / KEY).rename(folder / other)
    assert cache.load(other) is None


def test_a_folder_that_others_can_write_is_not_used(folder):
    cache.store(KEY, b"code")
    assert cache.load(KEY) == b"code"
    folder.chmod(0o777)
    assert cache.load(KEY) is None


@pytest.mark.parametrize("setting", ["", "/dev/null/cache"])
def test_a_cache_that_is_off_or_unusable_is_empty(setting, monkeypatch):
    monkeypatch.setenv("SMALLNN_CACHE_DIR", setting)
    cache.store(KEY, b"code")
    assert cache.load(KEY) is None


def test_readers_see_a_whole_entry_while_others_write_it(folder):
    image = bytes(200_000)

    def write_and_read(_):
        cache.store(KEY, image)
        return cache.load(KEY)

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(write_and_read, range(40))) == {image}
    assert [path.name for path in folder.iterdir()] == [KEY]


def test_the_oldest_entries_make_room_and_other_files_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    keys = [cache.key_of([index]) for index in range(3)]
    for age, key in enumerate(keys[:2]):
        cache.store(key, bytes(1000))
        os.utime(folder / key, (age, age))
    (folder / "notes.txt").write_bytes(bytes(5000))
    cache.load(keys[0])
    cache.store(keys[2], bytes(1000))
    assert {path.name for path in folder.iterdir()} == {keys[0], keys[2], "notes.txt"}
