import subprocess
import sys
import sysconfig
import venv

from support.site import json_lines


def test_the_wheel_answers_outside_the_checkout(site, request):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    build = ["wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", site.folder]
    subprocess.run([*pip, *build, request.config.rootpath], check=True)
    (wheel,) = site.folder.glob("*.whl")
    venv.create(site.folder / "venv")
    python = site.folder / "venv/bin/python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", wheel], check=True)
    # It borrows the dependencies, but not the link to the checkout, which is a .pth file there.
    (packages,) = site.folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    flake = site.flake("packages.x86_64-linux.default = { }.b;")
    command = [python.with_name("genie"), "ask", "Why?", "--flake", flake, "--as", "@a:b", "--json"]
    done = subprocess.run(command, env=site.env, cwd="/", capture_output=True, text=True)
    (post,) = json_lines(done.stdout)
    assert [item["type"] for item in post["evidence"]] == ["eval", "note"]
    assert "attribute 'b' missing" in post["text"]
