"""Compile each kernel once per instruction set. Project metadata is in pyproject.toml."""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = "fastmetrics._kernels"
KERNELS = Path("fastmetrics/_kernels")
CHECKED = os.environ.get("FASTMETRICS_CHECKED") == "1"
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64")) and "arm64" not in os.environ.get(
    "ARCHFLAGS", ""
)


def if_accepted(flag: str) -> list[str]:
    """Return the flag if the C compiler and its assembler take it."""
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    command = [*compiler, flag, "-c", "-x", "c", "-", "-o", os.devnull]
    try:
        trial = subprocess.run(command, input=b"int x;", capture_output=True)
    except OSError:  # no compiler, as when only an sdist is made
        return []
    return [] if trial.returncode else [flag]


# No fused multiply-add and no fast-math: every build must round in the same way.
if sys.platform == "win32":
    FLAGS, AVX2_FLAGS = ["/O2", "/fp:precise"], ["/arch:AVX2"]
else:
    FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
    FLAGS += ["-fno-strict-aliasing", "-fwrapv", "-Wno-unused-function"]
    AVX2_FLAGS = ["-mavx2", "-mbmi2", "-mpopcnt"]
    # On Skylake and its kin, a loop whose jump crosses 32 bytes can take a quarter longer.
    AVX2_FLAGS += if_accepted("-Wa,-mbranches-within-32B-boundaries")
SANITIZERS = ["-fsanitize=address,bounds", "-fno-sanitize-recover=all"] if CHECKED else []
BUILD = f"build/{'checked' if CHECKED else 'c'}"


class IncrementalBuild(build_ext):
    """Keeps the modules of an editable install, so that the next one compiles only what changed."""

    command_name = "build_ext"  # by which setuptools finds its options

    def run(self) -> None:
        """Build in `BUILD`, in place of the temporary folder that pip offers."""
        if self.editable_mode:
            self.build_lib = f"{BUILD}/lib"
        super().run()


def extensions(package: str, sources: list[Path], flags: list[str]) -> list[Extension]:
    """Translate `sources` into extension modules of `package`."""
    modules = [
        Extension(
            f"{package}.{source.stem}",
            [source.as_posix()],
            include_dirs=[numpy.get_include(), KERNELS.as_posix()],
            depends=[(KERNELS / "intrinsics.h").as_posix()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
            extra_compile_args=FLAGS + flags + (["-O1", "-g", *SANITIZERS] if CHECKED else []),
            extra_link_args=SANITIZERS,
        )
        for source in sources
    ]
    if package == PACKAGE:  # Cython's support code, compiled once instead of in every module
        modules.append(Extension(f"{PACKAGE}.cython_support", ["cython_support.c"]))
    return cythonize(
        modules,
        shared_utility_qualified_name=f"{PACKAGE}.cython_support",
        build_dir=f"{BUILD}/{package}",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,  # no kernel has state of its own between calls
        },
    )


probe = KERNELS / "cpu.pyx"
loops = sorted(set(KERNELS.glob("*.pyx")) - {probe})
modules = extensions(PACKAGE, [probe], [])
modules += extensions(f"{PACKAGE}.baseline", loops, [])
if X86:
    modules += extensions(f"{PACKAGE}.avx2", loops, AVX2_FLAGS)

setup(
    ext_modules=modules,
    cmdclass={"build_ext": IncrementalBuild},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
