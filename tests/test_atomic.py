"""Files are written whole or not at all."""

import os

import pytest

from symciper.atomic import write_atomically
from symciper.errors import InputError


@pytest.mark.parametrize(("content", "stored"), [("µ\n", b"\xc2\xb5\n"), (b"\0\xff", b"\0\xff")])
def test_writes_text_as_utf8_and_bytes_as_they_are(tmp_path, content, stored):
    write_atomically(tmp_path / "out", content)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [stored]


def test_a_new_file_has_ordinary_permissions(tmp_path):
    (tmp_path / "plain").write_text("")
    write_atomically(tmp_path / "out", "")
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_replacing_keeps_permissions_and_links(tmp_path):
    target, link = tmp_path / "out", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomically(link, "new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="out: No space left"):
        write_atomically(tmp_path / "out", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["absent/out", "."])
def test_an_unusable_path_is_named(tmp_path, name):
    with pytest.raises(InputError) as caught:
        write_atomically(tmp_path / name, "new")
    assert str(tmp_path / name) in str(caught.value)
