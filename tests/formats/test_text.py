import gzip

import pytest

from relucert import InputError
from relucert.formats.files import reading
from relucert.formats.text import read_text

TEXT = "c the café's façade\n1,2\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_every_way_to_save_gives_the_same_text(tmp_path, encoding, ending, pack):
    (path := tmp_path / "file").write_bytes(pack(TEXT.replace("\n", ending).encode(encoding)))
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1" * 2000, "2,000 bytes are past the limit of 1,000"),
        (gzip.compress(b"1" * 10**5), "1,001 or more bytes are past the limit"),
        (gzip.compress(b"1,2\n")[:-9], "damaged"),
        (b"\x89PNG\r\n\x1a\n\0\0\xff\xfe", "not text"),
    ],
    ids=range(4),
)
def test_refusals(tmp_path, content, message):
    (path := tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message), reading(path):
        read_text(path, limit=1000)
