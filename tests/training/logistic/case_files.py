"""Sends the files in tests/cases to /fit."""

import json
from pathlib import Path

import httpx

CASES_DIRECTORY = Path(__file__).parents[2] / "cases"


def post_case(http: httpx.Client, name: str, **options: object) -> httpx.Response:
    path = CASES_DIRECTORY / name
    if path.suffix == ".json":
        return http.post("/fit", json=json.loads(path.read_text()) | options)
    return http.post("/fit", params=options, files={"file": (name, path.read_bytes())})


def get_notes(model: dict) -> dict[str, dict]:
    return {note["code"]: note for note in model["notes"]}
