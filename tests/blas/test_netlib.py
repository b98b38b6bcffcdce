"""netlib's testers judge each place where a call can run."""

import re
import subprocess

import pytest
from preloading import (
    PRELOAD,
    THOROUGH,
    WHEELS,
    calls_on_device,
    installed,
    needs_wheels,
    run,
    searching_first,
    totals,
    unsanitized,
)

pytestmark = [
    unsanitized,
    pytest.mark.parametrize("precision", "sdcz"),
    pytest.mark.parametrize("level", [2, 3]),
    pytest.mark.parametrize("interface", ["fortran", "cblas"]),
]

ROUTINE = r"(?im)^(\w+)( +)T(\s+put F)"
OFF_THE_DEVICE = {**PRELOAD, "VKMAT_BLAS_MIN_FLOPS": "1e30"}


class Netlib:
    def __init__(self, interface, level, precision):
        self.is_cblas = interface == "cblas"
        program, settings = f"xblat{level}{precision}", f"{precision}blat{level}.in"
        if self.is_cblas:
            program, settings = f"x{precision}cblat{level}", f"{precision}in{level}"
        self.program = installed(f"blas/{program}", "libblas-test")
        self.settings = (self.program.parent / settings).read_text()
        names = [name.lower() for name, _, _ in re.findall(ROUTINE, self.settings)]
        self.others = [name for name in names if level == 2 and not name.endswith("gemv")]
        self.ours = [name for name in names if name not in self.others]
        assert len(self.ours) == (1 if level == 2 else 6 if precision in "sd" else 9)

    def shorten(self, values):
        """Replaces the sizes, and keeps as many of alpha's and beta's last values."""
        for label, new in values.items():
            line = rf"(?m)^\d+( +NUMBER OF VALUES OF {label}\n)(.*?)( +VALUES OF {label})$"
            found = re.search(line, self.settings)
            kept = found[2].split()[-new:] if isinstance(new, int) else new.split()
            text = f"{len(kept)}{found[1]}{' '.join(kept)}{found[3]}"
            self.settings = self.settings.replace(found[0], text)

    def passes(self, folder, variables):
        """Returns the log."""

        def switch(line):
            return f"{line[1]}{line[2]}{'T' if line[1].lower() in self.ours else 'F'}{line[3]}"

        done = run([self.program], folder, variables, re.sub(ROUTINE, switch, self.settings))
        summary = done.stdout + "".join(file.read_text() for file in folder.glob("*.out"))
        for routine in self.ours:
            # The error exits, and then the results in each layout.
            verdicts = re.findall(rf"(?i)\b{routine} +PASSED THE", summary)
            assert len(verdicts) == (3 if self.is_cblas else 2), summary
        assert "*****" not in summary, summary
        return done.stderr

    def without_its_blas(self, folder):
        """Variables that put a library without any of our routines in the place of netlib's."""
        names = [name if self.is_cblas else f"{name}_" for name in self.others]
        source = "int RowMajorStrg;" + "".join(f"void {name}(void) {{}}" for name in names)
        compile_it = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "libblas.so.3"]
        subprocess.run(compile_it, input=source, text=True, check=True)
        return searching_first(folder)


@pytest.fixture
def netlib(interface, level, precision):
    return Netlib(interface, level, precision)


def test_on_the_device(netlib, tmp_path):
    if not THOROUGH:
        netlib.shorten({"N": "3 9", "ALPHA": 1, "BETA": 1})
    # The CBLAS testers use a variable that only netlib's own library has.
    log = netlib.passes(tmp_path, {**PRELOAD, **searching_first(netlib.program.parent)})
    assert set(calls_on_device(log)) == {name.removeprefix("cblas_") for name in netlib.ours}


def test_in_the_plain_loop_with_our_own_errors(netlib, tmp_path):
    log = netlib.passes(tmp_path, {**OFF_THE_DEVICE, **netlib.without_its_blas(tmp_path)})
    assert "slow loop" in log and totals(log)[0][1] > 1000


@needs_wheels
def test_on_a_blas_that_has_only_other_names(netlib, level, precision, tmp_path):
    """NumPy's OpenBLAS is reached through its Fortran names, with 64-bit integers."""
    (openblas,) = WHEELS.glob("numpy.libs/libscipy_openblas64*")
    variables = {**OFF_THE_DEVICE, **netlib.without_its_blas(tmp_path), "OMP_NUM_THREADS": "1"}
    variables["LD_PRELOAD"] += f":{openblas}"
    log = netlib.passes(tmp_path, variables)
    fortran_lacks_a_case = netlib.is_cblas and level == 2 and precision in "cz"
    assert ("slow loop" in log) == fortran_lacks_a_case and totals(log)[0][1] > 1000
