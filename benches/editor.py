"""Measures `ptxlint lsp`: the time from an edit to its diagnostics, and memory over many edits.

Usage: editor.py PTXLINT (on Linux). The exit status is 1 if a target is missed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import stress

WARM_UP_EDITS = 100
MAX_GROWTH_MIB = 10


@dataclass(frozen=True)
class Case:
    """A buffer, how often to edit it, and the median to stay under."""

    name: str
    text: str
    edits: int
    target_ms: int


class Server:
    """A language server with one open buffer."""

    def __init__(self, program: str, path: Path, text: str) -> None:
        self.process = subprocess.Popen(
            [program, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self.document: dict[str, Any] = {"uri": path.as_uri(), "version": 0}
        self.send(id=1, method="initialize", params={"capabilities": {}})
        item = {**self.document, "languageId": path.suffix[1:], "text": text}
        self.send(method="textDocument/didOpen", params={"textDocument": item})
        self.diagnostics()

    def send(self, **message: object) -> None:
        assert self.process.stdin
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.process.stdin.flush()

    def diagnostics(self) -> list[dict[str, Any]]:
        """Wait for those of the newest version."""
        assert self.process.stdout
        while True:
            length = int(self.process.stdout.readline().split(b":")[1])
            params = json.loads(self.process.stdout.read(length + 2)).get("params", {})
            if params.get("version") == self.document["version"]:
                return list(params["diagnostics"])

    def type_space(self, line: int) -> None:
        """Make an edit that leaves a text never seen before, and wait for its diagnostics."""
        self.document["version"] += 1
        start = {"line": line, "character": 0}
        change = {"range": {"start": start, "end": start}, "text": " "}
        params = {"textDocument": self.document, "contentChanges": [change]}
        self.send(method="textDocument/didChange", params=params)
        if any(found["code"] == "unchecked" for found in self.diagnostics() if "code" in found):
            sys.exit("the buffer was not checked")

    def resident_mib(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE") / 2**20

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")")[-1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cuda_source(stages: int) -> str:
    """Twenty lines for each stage: a kernel, and host code that allocates, launches and copies."""
    parts = [
        f"""\
__global__ void stage{n}(float* data, int count) {{
    __shared__ float tile[256];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    tile[threadIdx.x] = i < count ? data[i] : 0.0f;
    __syncthreads();
    if (i < count) data[i] = tile[255 - threadIdx.x] * {n}.5f;
}}

void run{n}(float* host, int count) {{
    float* device;
    cudaMalloc(&device, count * sizeof(float));
    cudaMemcpy(device, host, count * sizeof(float), cudaMemcpyHostToDevice);
    dim3 block(256);
    dim3 grid((count + block.x - 1) / block.x);
    stage{n}<<<grid, block>>>(device, count);
    cudaMemcpy(host, device, count * sizeof(float), cudaMemcpyDeviceToHost);
    cudaFree(device);
}}

"""
        for n in range(stages)
    ]
    calls = "".join(f"    run{n}(host, 4096);\n" for n in range(stages))
    return "".join(parts) + f"int main() {{\n    static float host[4096];\n{calls}}}\n"


def measure(program: str, folder: Path, case: Case) -> bool:
    """Print the case's row, and say whether it met its targets."""
    server = Server(program, folder / case.name, case.text)
    lines = case.text.count("\n")
    times, memory, cpu = [], [], server.cpu_seconds()
    for edit in range(case.edits):
        began = time.perf_counter()
        server.type_space(edit * 7919 % lines)
        times.append((time.perf_counter() - began) * 1000)
        memory.append(server.resident_mib())
    cpu = (server.cpu_seconds() - cpu) * 1000 / case.edits
    server.process.kill()
    server.process.wait()

    window = min(WARM_UP_EDITS, case.edits // 3)
    early, late = max(memory[window : 2 * window]), max(memory[-window:])
    median, worst = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(
        f"| {case.name}, {lines:,} lines | {case.edits:,} | {median:.1f} | {worst:.1f} "
        f"| {cpu:.1f} | {early:.0f} | {late:.0f} |"
    )
    return median < case.target_ms and late - early < max(MAX_GROWTH_MIB, early / 4)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    cases = [
        Case("small.ptx", stress.straight_line(2000).decode(), 1000, 50),
        Case("small.cu", cuda_source(100), 1000, 50),
        Case("huge.ptx", stress.straight_line(320_000).decode(), 30, 500),
    ]
    print("| Buffer | Edits | Median ms | 95% ms | CPU ms | MiB early | MiB at end |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        met = [measure(sys.argv[1], Path(folder), case) for case in cases]
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
