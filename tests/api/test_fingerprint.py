"""The hash by which an Idempotency-Key recognizes a retry."""

from contextlib import closing

import pytest

from linsep.api.fingerprint import compute_fingerprint
from linsep.request.upload import Upload
from linsep.runtime.spool import CHUNK_BYTES, Spool


@pytest.mark.parametrize("size", [0, *range(CHUNK_BYTES - 30, CHUNK_BYTES, 7)])
def test_a_fingerprint_ignores_only_the_boundary(size):
    def hash_form(boundary, last_byte):
        body = b"--%b\r\n%b%b\r\n--%b--" % (boundary, b"0" * size, last_byte, boundary)
        with closing(Spool().extend([body])) as spool:
            return compute_fingerprint(
                Upload(spool, f"multipart/form-data; boundary={boundary.decode()}"), "fit", 2**30
            )

    assert hash_form(b"abcdef", b"1") == hash_form(b"uvwxyz-longer", b"1") != hash_form(b"abcdef", b"2")
