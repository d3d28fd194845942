"""The kernels' own tests, compiled for narrower processors than this one."""

import platform
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

SCRIPT = """
import sys, pytest
from llvmlite import binding

features = binding.get_host_cpu_features()
features.update({name: False for name in features if name.startswith(tuple(sys.argv[1].split()))})
binding.get_host_cpu_features, binding.get_host_cpu_name = lambda: features, lambda: "x86-64"
from leastwrong.jit.language import LANES

assert LANES == int(sys.argv[2])
chosen = "kernel_is_exact or compiled_leverages or one_row or stated_objective or same_bits"
sys.exit(pytest.main(["-qx", "-pno:cacheprovider", "-k", chosen, *sys.argv[3:]]))
"""


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not binding.get_host_cpu_features().get("avx2"),
    reason="needs AVX2",
)
@pytest.mark.parametrize(
    ("without", "lanes"),
    [("avx512 avx10 evex", 4), ("avx evex fma f16c vaes vpclmul amx sha512 sm3 sm4 xop", 2)],
)
def test_narrower_vectors(without, lanes):
    files = [
        Path(__file__).with_name(f"test_{name}.py")
        for name in ("exact", "descent", "honesty", "command")
    ]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, without, str(lanes), *files], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
