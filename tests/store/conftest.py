from contextlib import closing

import pytest

from linsep import operations
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions
from linsep.store.database import Database
from linsep.tables.reading import open_upload


@pytest.fixture
def database(new_database):
    with closing(Database(new_database())) as opened:
        yield opened


@pytest.fixture(scope="session")
def model():
    reading = open_upload(Upload(b'{"H": [[0]], "M": [[1]]}'), FitOptions, Limits())
    return operations.fit_model(reading.read_dataset(), reading.options, Deadline())
