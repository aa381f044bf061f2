#!/usr/bin/env python3
"""Run one workload on a GPU, and save the PTX that its compiler makes in FOLDER/PRODUCER/own."""

import importlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

# Imported late, since each reads its settings from the environment as it starts.
load: Callable[[str], Any] = importlib.import_module


def train_compiled(model: Any, inputs: Any, dtype: str) -> None:
    torch = load("torch")
    model = model.to("cuda", getattr(torch, dtype))
    inputs = (
        inputs.cuda().to(getattr(torch, dtype)) if inputs.is_floating_point() else inputs.cuda()
    )
    output = torch.compile(model)(inputs)
    getattr(output, "logits", output).float().square().mean().backward()


def vision(name: str, dtype: str) -> None:
    model = load("torchvision.models").get_model(name)
    train_compiled(model, load("torch").randn(6, 3, 128, 128), dtype)


def language(name: str, dtype: str) -> None:
    transformers = load("transformers")
    sizes = {"num_hidden_layers": 1, "hidden_size": 768, "num_attention_heads": 12}
    config = transformers.AutoConfig.for_model(name, vocab_size=8000, pad_token_id=0, **sizes)
    config.num_key_value_heads, config.use_cache = 4, False
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    train_compiled(model, load("torch").randint(8000, (4, 200)), dtype)


def attention_and_sparse() -> None:
    """PyTorch's own hand-written Triton kernels."""
    torch, flex = load("torch"), load("torch.nn.attention.flex_attention")
    attend = torch.compile(flex.flex_attention, dynamic=False)
    for width, dtype in [(32, torch.float32), (64, torch.float16), (128, torch.bfloat16)]:
        heads = torch.randn(2, 4, 512, width, device="cuda", dtype=dtype, requires_grad=True)
        attend(heads, heads, heads).sum().backward()
    sparse = load("torch.sparse._triton_ops")
    for side in (16, 32, 64, 128):
        for dtype in (torch.float16, torch.float32):
            dense = torch.randn(512, 512, device="cuda", dtype=dtype)
            blocks = dense.to_sparse_bsr(side)
            sparse.bsr_dense_mm(blocks, dense)
            sparse.bsr_softmax(blocks)
            sparse.sampled_addmm(blocks, dense, dense)


def xla(dtype: str) -> None:
    jax, nn, optax = load("jax"), load("flax.linen"), load("optax")
    jax.config.update("jax_enable_x64", dtype == "float64")
    key, jnp = jax.random.key(0), jax.numpy
    convolution = [nn.Conv(24, (3, 3), dtype=dtype), nn.GroupNorm(4, dtype=dtype), nn.silu]
    perceptron = [nn.Dense(300, dtype=dtype), nn.gelu, nn.LayerNorm(dtype=dtype), nn.log_softmax]
    for model, shape in [
        (nn.Sequential([*convolution, partial(nn.avg_pool, window_shape=(2, 2))]), (8, 30, 30, 3)),
        (nn.Sequential([nn.MultiHeadAttention(4, dtype=dtype), *perceptron]), (4, 100, 128)),
    ]:
        data = jax.random.normal(key, shape, dtype)
        weights, optimizer = model.init(key, data), optax.adamw(1e-3)
        gradient = jax.grad(lambda w, m=model, x=data: jnp.square(m.apply(w, x)).mean())
        jax.jit(optimizer.update)(jax.jit(gradient)(weights), optimizer.init(weights), weights)
    special = load("jax.scipy.special")
    functions = [jnp.sort, jnp.argsort, jnp.cumsum, jnp.var, jnp.argmax, jnp.transpose, jnp.cov]
    functions += [special.digamma, special.erfinv, special.logsumexp, special.i0e, jnp.arctan]
    functions += [jnp.median, jnp.gradient, lambda x: jnp.histogram(x, 50), jnp.corrcoef]
    for shape in [(70, 300), (1024, 64)]:
        for function in functions:
            jax.jit(function)(jax.random.uniform(key, shape, dtype))


def cupy_routines(dtype: str) -> None:
    cupy = load("cupy")
    data = cupy.arange(64 * 96).reshape(64, 96).astype(dtype)
    groups = {
        "cupy": "sin exp log1p sqrt cumsum var argmax nanmean flip rint sinc i0 gradient",
        "cupyx.scipy.special": "gamma digamma erfinv j0 y1 k0 ndtr expi zetac log_softmax sici",
        "cupyx.scipy.ndimage": "sobel laplace spline_filter binary_erosion label center_of_mass",
        "cupyx.scipy.signal": "medfilt2d wiener",
    }
    for module, names in groups.items():
        for name in names.split():
            getattr(load(module), name)(data)
    image = load("cupyx.scipy.ndimage")
    for order in range(6):
        image.zoom(data, 1.5, order=order)
        image.rotate(data, 20, order=order, mode="mirror")
        image.maximum_filter(data, size=order + 2)
        image.median_filter(data, size=order + 2)


def numba_kernels(dtype: str) -> None:
    numpy = load("numpy")
    vars(numpy).setdefault("row_stack", numpy.vstack)
    load("numba_kernels").compile_all(dtype, Path(os.environ["DUMP"]))


WORKLOADS: dict[str, tuple[str, Callable[[], None]]] = {
    "resnet": ("inductor", partial(vision, "resnet18", "float32")),
    "mobilenet": ("inductor", partial(vision, "mobilenet_v3_small", "float16")),
    "squeezenet": ("inductor", partial(vision, "squeezenet1_1", "bfloat16")),
    "gpt2": ("inductor", partial(language, "gpt2", "float32")),
    "llama": ("inductor", partial(language, "llama", "bfloat16")),
    "attention": ("triton", attention_and_sparse),
    "xla32": ("xla", partial(xla, "float32")),
    "xla64": ("xla", partial(xla, "float64")),
    "xla16": ("xla", partial(xla, "bfloat16")),
    "cupy32": ("cupy", partial(cupy_routines, "float32")),
    "cupy64": ("cupy", partial(cupy_routines, "float64")),
    "numba32": ("numba", partial(numba_kernels, "float32")),
    "numba64": ("numba", partial(numba_kernels, "float64")),
}


def main() -> None:
    workload, folder = sys.argv[1:]
    producer, run = WORKLOADS[workload]
    saved = Path(folder, producer, "own")
    saved.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as dump:
        for variable in ("DUMP", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR"):
            os.environ[variable] = dump
        dumping = f"--xla_dump_to={dump} --xla_dump_emitter_re=ptx"
        os.environ["XLA_FLAGS"] = f"{dumping} --xla_gpu_autotune_level=0"
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["CUPY_COMPILE_WITH_PTX"] = "1"
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "2"
        try:
            run()
        finally:
            # CuPy keeps its PTX after a hash, under the name of a cubin.
            files = [*Path(dump).rglob("*.ptx"), *Path(dump).glob("*.cubin")]
            for number, file in enumerate(sorted(files)):
                _, version, rest = file.read_bytes().rstrip(b"\0").partition(b"\n.version")
                if version and b".entry" in rest:
                    (saved / f"{workload}_{number}.ptx").write_bytes(version + rest)


if __name__ == "__main__":
    main()
