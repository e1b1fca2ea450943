"""Every CPU's back ends: this machine's natively, and the other's cross-compiled under QEMU."""

import os
import platform
import subprocess
from pathlib import Path

import pytest

from fastsplit._kernels import simd
from support import require, run_python

TESTS = Path(__file__).parent


@pytest.mark.parametrize(
    ("machine", "cpu", "expected"),
    [
        ("aarch64", "max", "neon portable"),
        ("x86_64", "max", "avx2 sse2 portable"),
        ("x86_64", "qemu64", "sse2 portable"),
    ],
)
def test_masks_and_counts_match_plain_loops(tmp_path, machine, cpu, expected):
    compiler = "gcc" if machine == platform.machine() else f"{machine}-linux-gnu-gcc"
    require(compiler, f"qemu-{machine}")
    kernels, program = TESTS.parent / "src/fastsplit/_kernels", tmp_path / "backends"
    subprocess.run([compiler, "-O3", "-static", f"-I{kernels}", TESTS / "backends.c", "-o", program], check=True)
    result = subprocess.run([f"qemu-{machine}", "-cpu", cpu, program], capture_output=True, text=True)
    assert result.stdout.split() == expected.split()


def test_the_environment_can_force_a_back_end():
    code = "from fastsplit._kernels import simd; print(simd.current())"
    for name, expected in [("", simd.available()[0]), ("portable", "portable")]:
        assert run_python(code, env={**os.environ, "FASTSPLIT_BACKEND": name}).stdout.strip() == expected
    assert "no back end 'mmx'" in run_python(code, env={**os.environ, "FASTSPLIT_BACKEND": "mmx"}).stderr
