"""Builds the Cython kernels. Everything else is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("src/fastsplit/_kernels")
# The compiler heeds the last of two flags, and CFLAGS come first, so overrides have a variable of their own.
OVERRIDES = os.environ.get("FASTSPLIT_CFLAGS", "").split()
# Cython's error handling makes small functions look large, so the limit on inlining is raised.
FLAGS = ["-O3", "-g0", "-finline-limit=2000", "-Wno-deprecated-declarations", *OVERRIDES]

extensions = [
    Extension(
        f"fastsplit._kernels.{source.stem}",
        [str(source)],
        include_dirs=[str(KERNELS)],
        depends=[str(header) for header in KERNELS.glob("*.h")],
        extra_compile_args=FLAGS,
    )
    for source in sorted(KERNELS.glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
