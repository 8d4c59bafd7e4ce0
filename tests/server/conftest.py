import pytest_asyncio

from tests.server.helpers import File, configure, editor


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def client():
    async with editor(plugin=True) as client:
        yield client


@pytest_asyncio.fixture(loop_scope="module")
async def open_file(client, tmp_path):
    files = []

    def open_file(text, name=None, **settings):
        configure(client, **settings)
        files.append(File(client, tmp_path / (name or f"modèle {len(files)}.ap"), text))
        return files[-1]

    client.messages.clear()
    yield open_file
    for file in files:
        file.close()
