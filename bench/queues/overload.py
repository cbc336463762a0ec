"""The server under requests that arrive at twice the rate that it can answer."""

import asyncio
import time
from collections import Counter
from urllib.parse import urlsplit

from bench.cache import model_path
from bench.queues.serving import CASE, encode, load, serving
from bench.worker import memory_bytes


async def post(url: str, body: bytes, headers: dict[str, str]) -> str:
    """On a connection of its own, so that no request waits for another. Returns the status."""
    parts = urlsplit(url)
    fields = headers | {"Host": parts.netloc, "Content-Length": len(body), "Connection": "close"}
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    try:
        reader, writer = await asyncio.open_connection(parts.hostname, parts.port)
        writer.write(f"POST {parts.path} HTTP/1.1\r\n{head}\r\n".encode() + body)
        answer = await reader.read()
        writer.close()
    except OSError:
        return "none"
    return answer[9:12].decode() or "none"


async def flood(
    url: str, message: tuple[bytes, dict[str, str]], rate: float, seconds: float
) -> list[asyncio.Task[str]]:
    start, tasks = time.perf_counter(), []
    for index in range(int(rate * seconds)):
        await asyncio.sleep(start + index / rate - time.perf_counter())
        tasks.append(asyncio.create_task(post(url, *message)))
    return tasks


def records(stretches: int = 4, seconds: int = 5) -> list[dict[str, str]]:
    case = CASE["minilm-1x128"]

    async def measure(url: str, process: int, rate: float) -> list[dict[str, str]]:
        floods, rows = [], []
        for _ in range(stretches):
            floods.append(await flood(url, encode(case.inputs(), binary=True), rate, seconds))
            rows.append(
                {
                    "Seconds": str(len(floods) * seconds),
                    "MiB": f"{memory_bytes('VmRSS', process) / 2**20:.0f}",
                }
            )
        for row, tasks in zip(rows, floods, strict=True):
            statuses = Counter(await asyncio.gather(*tasks))
            row |= {"Sent": str(len(tasks))} | {
                code: str(statuses.pop(code, 0)) for code in ("200", "503")
            }
            row["Other or no answer"] = str(statuses.total())
        return rows

    with serving(model_path(case.model), None) as (url, process):
        capacity = load(url, case.inputs(), binary=True, connections=16, seconds=2).rate
        return asyncio.run(measure(url, process, 2 * capacity))
