from functools import partial

import pytest

from tests.support import tools
from tests.vscode import editor, extension


@pytest.fixture
def source(tmp_path):
    return extension.copy(tmp_path / "extension")


@pytest.fixture(scope="session")
def vsix(tmp_path_factory, worker_id):
    """Built once for all the workers, whose own folders lie side by side."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "extension"
    return tools.made_once(folder, extension.package) / "sage.vsix"


@pytest.fixture
def launch(sage, model, vsix):
    """Opens VS Code. Agents on the `openai` runtime get the scripted model."""
    sage.env["OPENAI_BASE_URL"] = f"{model.url}/v1"
    return partial(editor.launch, sage, editor.code_server(), editor.chromium(), vsix)
