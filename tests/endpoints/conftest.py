from io import StringIO

import pytest
from django.core.management import CommandError, call_command


@pytest.fixture
def run(db, tmp_path):
    """Imports a file, and returns all that it printed, with the error that it ended on."""

    def run(content, *options):
        file, output = tmp_path / "export.csv", StringIO()
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            call_command("import_endpoints", file, *options, stdout=output, stderr=output)
        except CommandError as error:
            output.write(f"Failed: {error}")
        assert "secret-of" not in output.getvalue()
        return output.getvalue()

    return run
