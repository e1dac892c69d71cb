from functools import partial

import pytest

from tests.vscode import editor, extension


@pytest.fixture
def source(tmp_path):
    return extension.copy(tmp_path / "extension")


@pytest.fixture(scope="session")
def vsix(tmp_path_factory):
    return extension.package(tmp_path_factory.mktemp("extension"))


@pytest.fixture
def launch(sage, model, vsix):
    """Opens VS Code. Agents on the `openai` runtime get the scripted model."""
    sage.env["OPENAI_BASE_URL"] = f"{model.url}/v1"
    return partial(editor.launch, sage, editor.code_server(), editor.chromium(), vsix)
