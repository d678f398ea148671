import pytest
from typer.testing import CliRunner

from linsep.cli import app
from tests.verification.documents import to_bytes


@pytest.fixture(scope="module")
def post_data(http):
    def post_data(data, route="/fit"):
        headers = {"Content-Type": "application/octet-stream"}
        response = http.post(route, content=to_bytes(data), headers=headers)
        assert response.is_success, response.text
        return response.json()

    return post_data


@pytest.fixture
def run_verify(tmp_path):
    def run_verify(document, data, expected_code, *flags):
        """Assert the exit expected_code, and return the output."""
        path = tmp_path / "model.json"
        path.write_bytes(to_bytes(document))
        result = CliRunner().invoke(app, ["verify", str(path), "-", *flags], to_bytes(data), catch_exceptions=False)
        assert result.exit_code == expected_code, result.output
        return result.output

    return run_verify
