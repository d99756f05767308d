"""The wheel and a git URL, each installed outside the checkout."""

import json
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib.metadata import distributions
from pathlib import Path

import pytest
from helpers import ROOT
from packaging.specifiers import SpecifierSet

from besbench.models.local.in_process import INSTALL_LINE

README = (ROOT / "README.md").read_text(encoding="utf-8")
PINS = dict(
    re.findall(
        r"^(\S+)==(\S+)", (ROOT / "constraints.txt").read_text(encoding="utf-8"), re.MULTILINE
    )
)


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    call(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.mark.parametrize(
    "source", [wheel, lambda folder: f"git+{ROOT.as_uri()}"], ids=["wheel", "git"]
)
def test_an_installed_copy_runs_the_suite(source, tmp_path, serve):
    if source is not wheel and not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    home = tmp_path / "venv"
    venv.create(home)
    python = home / "bin/python"
    packages = Path(
        call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip()
    )
    # Dependencies are borrowed. A path line does not follow the checkout's own editable install.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"), encoding="utf-8")
    call(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--ignore-installed",
        source(tmp_path / "dist"),
    )

    assert all(p.name.startswith(("besbench", "borrowed")) for p in packages.iterdir())
    assert str(packages) in call(
        python, "-c", "import besbench_frr, besbench; print(besbench.__file__)"
    )
    assert (packages / "besbench/_data/schemas/results.schema.json").is_file()
    call(
        home / "bin/besbench",
        "run",
        "--suite",
        "security",
        "--starter",
        "--model",
        serve().spec,
        "--out",
        "out",
    )
    results = json.loads((tmp_path / "out/results.json").read_bytes())
    assert [each["status"] for each in results["evaluations"]] == ["complete"] * 5
    assert results["broken_plugins"] == {}
    assert (tmp_path / "out/report.html").is_file()


def test_the_stated_pythons_are_those_that_the_packages_allow():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    allowed = list(SpecifierSet(project["requires-python"]).filter(f"3.{n}" for n in range(30)))
    assert f"Python {allowed[0]} to {allowed[-1]}" in README
    for package in distributions():
        if package.name in PINS:
            needs = SpecifierSet(package.metadata.get("Requires-Python", ""))
            assert list(needs.filter(allowed)) == allowed, package.name


def empty_wheel(folder, name, version, *requires):
    folder.mkdir(exist_ok=True)
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {each}" for each in requires]
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}-{version}.dist-info/METADATA", "\n".join(lines))
        archive.writestr(f"{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0")


def test_the_line_for_linux_takes_the_cpu_build_of_torch(tmp_path):
    [(line, address)] = re.findall(r"^(pip install .*) -f (\S+)$", README, re.MULTILINE)
    assert INSTALL_LINE.startswith(line) and "-c constraints.txt" in line
    assert INSTALL_LINE.endswith(f"-f {address}") == (sys.platform == "linux")

    # Folders stand in for PyPI and for PyTorch's page, and each has a newer release too.
    empty_wheel(tmp_path / "pypi", "cuda", "1")
    for version in PINS["torch"], "99":
        empty_wheel(tmp_path / "pypi", "torch", version, "cuda")
        empty_wheel(tmp_path / "cpu", "torch", f"{version}+cpu")
    pip = sys.executable, "-m", "pip", "--isolated", "install", "--dry-run", "--ignore-installed"
    sources = "--no-index", "--disable-pip-version-check", "-f", "pypi", "-f", "cpu"
    output = call(*pip, *sources, "-c", ROOT / "constraints.txt", "torch")
    assert f"Would install torch-{PINS['torch']}+cpu\n" in output


def test_no_two_files_of_the_core_share_a_name_and_none_is_long():
    files = [each for each in (ROOT / "besbench").rglob("*.py") if each.name != "__init__.py"]
    assert len({each.name for each in files}) == len(files)
    assert [each.name for each in files if each.read_bytes().count(b"\n") > 400] == []
