"""Builds the documents that the tests give to `linsep verify`."""

import copy
import json

import numpy as np

from linsep import operations
from linsep.request.limits import Limits
from linsep.request.upload import Upload
from linsep.runtime.deadline import Deadline
from linsep.schemas.options import FitOptions, SeparabilityOptions
from linsep.tables.reading import open_upload
from linsep.verification import verify

PROVED, REJECTED, BAD_USAGE, NOTHING_TO_CHECK = range(4)


def to_bytes(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def edit_document(document, changes):
    """Return a copy. `changes` maps a dotted path to a new value, or to a function of the old one."""
    document = copy.deepcopy(document)
    for path, new in changes.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        part = document
        for step in steps:
            part = part[step]
        part[last] = new(part[last]) if callable(new) else new
    return document


def create_document(body, route="/fit"):
    """Return the service's answer to the JSON `body`, computed in this process."""
    options_type = FitOptions if route == "/fit" else SeparabilityOptions
    run = operations.fit_model if route == "/fit" else operations.analyze_separability
    reading = open_upload(Upload(to_bytes(body)), options_type, Limits())
    return run(reading.read_dataset(), reading.options, Deadline()).model_dump(mode="json")


def verify_document(document, body):
    return verify(to_bytes(document), Upload(to_bytes(body)))


def build_body(points, labels, **options):
    return {"points": np.asarray(points).tolist(), "labels": np.asarray(labels).tolist(), **options}
