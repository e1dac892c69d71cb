import pytest


@pytest.fixture
def served(sage, model):
    """sage, with both kinds of server set to the scripted model."""
    sage.env |= {"OLLAMA_HOST": model.url, "OPENAI_BASE_URL": f"{model.url}/v1"}
    return sage


@pytest.fixture
def script(sage):
    """Save a file of bash tools."""

    def save(source):
        (sage.home / "tools").mkdir(parents=True, exist_ok=True)
        (sage.home / "tools" / "mine.sh").write_text(source)

    return save
