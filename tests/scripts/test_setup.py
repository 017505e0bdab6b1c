"""setup.sh, on a machine whose package tools are mocks."""

import re
import shutil
import subprocess

import tap
from mocks import ROOT, ScriptTest

# As the real one, it installs all of its arguments or none.
APT_GET = """
[ "$1" = install ] || exit "$UPDATE_STATUS"
for package; do
    case " $UNAVAILABLE " in *" $package "*) echo "E: no $package" >&2; exit 100 ;; esac
done
printf '%s\\n' "$@" >>installed
"""


def listed(name):
    script = (ROOT / "setup.sh").read_text()
    return re.search(rf"^{name}=\((.*?)\)", script, re.MULTILINE | re.DOTALL)[1].split()


REQUIRED, OPTIONAL = listed("required"), listed("optional")


class Setup(ScriptTest):
    def setUp(self):
        super().setUp()
        shutil.copy(ROOT / "setup.sh", self.folder)
        self.mock("bin/apt-get", APT_GET)
        self.mock("bin/apt-cache", """case " $UNAVAILABLE " in *" $2 "*) exit 100 ;; esac""")
        self.mock("bin/dpkg-query", 'grep -qxF "$3" installed && printf installed')
        self.mock("bin/id", "echo 1000")
        self.mock("bin/sudo", 'exec "$@"')
        self.mock("bin/meson", "echo configured >>built")
        self.mock("bin/ninja", "echo compiled >>built")
        # The path holds nothing else, so the machine's own package tools are out of reach.
        for tool in ("bash", "basename", "dirname", "env", "flock", "grep"):
            (self.folder / "bin" / tool).symlink_to(shutil.which(tool))

    def set_up(self, *arguments, present=(), unavailable=(), update_status=0):
        (self.folder / "installed").write_text("".join(f"{name}\n" for name in present))
        (self.folder / "built").write_text("")
        environment = {
            "PATH": str(self.folder / "bin"),
            "UNAVAILABLE": " ".join(unavailable),
            "UPDATE_STATUS": str(update_status),
        }
        command = [self.folder / "setup.sh", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    def lines(self, name):
        return set((self.folder / name).read_text().split())

    def assert_built_without(self, absent, result):
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(self.lines("built"), {"configured", "compiled"})
        self.assertEqual(set(REQUIRED + OPTIONAL) - self.lines("installed"), set(absent))
        self.assertEqual(re.findall(r"on without ([^\s,]+)", result.stderr), absent)

    def test_a_bare_machine_gets_everything(self):
        self.assert_built_without([], self.set_up())

    def test_an_optional_package_that_cannot_be_installed_costs_only_itself(self):
        for package in OPTIONAL:
            for present in ([], REQUIRED):
                result = self.set_up(present=present, unavailable=[package])
                self.assert_built_without([package], result)

    def test_optional_packages_need_no_network(self):
        result = self.set_up(present=REQUIRED, unavailable=OPTIONAL, update_status=100)
        self.assert_built_without(OPTIONAL, result)

    def test_optional_packages_need_no_root(self):
        self.mock("bin/sudo", "exit 1")
        self.assert_built_without(OPTIONAL, self.set_up(present=REQUIRED))

    def test_a_failed_update_does_not_stop_what_can_be_installed(self):
        self.assert_built_without([], self.set_up(update_status=100))

    def test_a_complete_machine_is_left_alone(self):
        self.mock("bin/sudo", "echo sudo >>built")
        self.assert_built_without([], self.set_up(present=REQUIRED + OPTIONAL))

    def test_a_required_package_that_cannot_be_installed_fails(self):
        result = self.set_up(unavailable=REQUIRED[-1:])
        self.assertNotEqual(result.returncode, 0)
        self.assertIn(f"no {REQUIRED[-1]}", result.stderr)
        self.assertEqual(self.lines("built"), set())

    def test_packages_that_are_asked_for_are_required(self):
        self.assertEqual(self.set_up("--install", "cmake", unavailable=OPTIONAL).returncode, 0)
        self.assertIn("cmake", self.lines("installed"))
        self.assertNotEqual(self.set_up("--install", "cmake", unavailable=["cmake"]).returncode, 0)


if __name__ == "__main__":
    tap.main()
