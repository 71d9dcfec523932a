"""The dev server speaks no TLS, so a proxy on loopback does that for it."""

import asyncio
import ssl
import threading
from contextlib import suppress

import pytest

from support.certificates import certificate
from support.runs import HONEST, numbered, statuses

pytestmark = pytest.mark.cluster


@pytest.fixture
def proxy(server, tmp_path):
    """The settings of a client that it accepts, and all that clients have sent."""
    ours, theirs = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=theirs[0])
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(*ours)
    context.set_alpn_protocols(["h2"])
    loop, sent = asyncio.new_event_loop(), bytearray()

    async def carry(reader, writer, seen):
        with suppress(OSError):
            while data := await reader.read(65536):
                seen += data
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        answers, requests = await asyncio.open_connection(*server.address.split(":"))
        await asyncio.gather(carry(reader, requests, sent), carry(answers, writer, bytearray()))

    listening = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=context))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    names = ("", "_TLS_CA", "_TLS_CERT", "_TLS_KEY")
    values = (f"127.0.0.1:{listening.sockets[0].getsockname()[1]}", ours[0], *theirs)
    yield (
        {f"OUROBOROS_TEMPORAL{name}": value for name, value in zip(names, values, strict=True)},
        sent,
    )
    loop.call_soon_threadsafe(listening.close)


def test_a_run_and_its_worker_use_mutual_tls_and_an_api_key(bench, own, proxy):
    settings, sent = proxy
    # HTTP/2 sends a header in a Huffman code, in which X is 11111100 and Z is 11111101.
    settings |= {"OUROBOROS_TEMPORAL_API_KEY": "XZ" * 12}
    own.env |= settings
    own.add("ada").join(bench)
    bench.seed(*numbered(1))
    bench.agent(f'cat "$OUROBOROS_TEMPORAL_TLS_KEY" > "$NOTES/key"; {HONEST}')

    assert statuses(bench.run()) == ["passed"]

    assert (bench.notes / "key").read_text() == ""
    coded = "".join(f"{byte:08b}" for byte in sent[:4000])
    assert "1111110011111101" * 12 in coded
    for missing in (("_TLS_CA",), ("_TLS_CERT", "_TLS_KEY")):
        without = {f"OUROBOROS_TEMPORAL{name}": "" for name in missing}
        assert "over TLS" in bench.ooo("run", bench.seed_file, env=without, code=1).err
