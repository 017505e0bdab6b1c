"""Every kind of source from a MinIO on loopback, under failing calls and for a long time.

STOKER_SOAK_SECONDS makes the soak longer, and STOKER_SOAK_PAUSE delays each request by so many
seconds, to spare a machine that is shared.
"""

import json
import os
import random
import resource
import shutil
import unittest
from collections import Counter

import tap
from harness import write_npy
from servers import Minio, Proxy, answer, environment
from sources import Sources

FAULTS = ("cut", "short", answer(500), answer(503, "SlowDown"))
FAILING_SHARE = 0.01
DESCRIPTORS = 128


def limit_descriptors():
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))


@unittest.skipUnless(shutil.which("minio"), "MinIO is not installed")
class Bucket(Sources):
    @classmethod
    def setUpClass(cls):
        cls.minio = Minio.for_tests(cls)
        cls.minio.make_bucket("data")

    def setUp(self):
        super().setUp()
        self.proxy = Proxy(self.minio.port)
        self.addCleanup(self.proxy.close)
        self.variables = environment(self.folder, self.proxy.url)
        self.variables["DISK_CACHE"] = str(self.folder / "cache")
        self.root = f"s3://data/{self.folder.name}"

    def uploaded(self):
        sources = [source for source in self.sources() if source.name != "lmdb"]
        self.minio.upload(self.folder, self.root.removeprefix("s3://"))
        return sources

    def fail_each(self, kind, names):
        """A long soak takes all sources, and a short one those that are named."""
        is_long = "STOKER_SOAK_SECONDS" in os.environ
        for name in [each.name for each in self.uploaded() if is_long or each.name in names]:
            with self.subTest(name):
                options = {"program": "FAIL_EACH", "env": self.variables}
                self.assertGreater(int(self.call(kind, f"{self.root}/{name}", **options).stdout), 0)

    def test_each_request_may_fail(self):
        self.fail_each("requests", ("rows.npz", "fit.idx", "named.parquet", "scans"))

    def test_each_allocation_may_fail(self):
        self.fail_each("allocations", ("tokens.bin",))

    def test_each_read_of_the_settings_and_of_the_disk_cache_may_fail(self):
        keys = {"Version": 1, "AccessKeyId": self.variables.pop("AWS_ACCESS_KEY_ID")}
        keys["SecretAccessKey"] = self.variables.pop("AWS_SECRET_ACCESS_KEY")
        profile = f"[default]\ncredential_process = echo '{json.dumps(keys)}'\n"
        self.variables["AWS_CONFIG_FILE"] = str(self.text_file("config", profile))
        self.fail_each("reads", ("tokens.bin",))

    def test_a_soak_leaves_nothing_behind(self):
        draws, counts = random.Random(0), Counter()

        def fail_some(request):
            self.proxy.requests.clear()
            fails = draws.random() < FAILING_SHARE
            counts.update(requests=1, failed=fails)
            return draws.choice(FAULTS) if fails else None

        # It is larger than the disk cache, so each round evicts what the last one kept.
        large = write_npy(self.folder / "large.npy", "<i4", (24, 12000), draws.randbytes(1152000))
        sources = [*self.uploaded(), large]
        self.proxy.rule = fail_some
        self.proxy.latency = float(os.environ.get("STOKER_SOAK_PAUSE", "0"))
        self.soak(self.root, sources, env=self.variables, preexec_fn=limit_descriptors)
        cache = (self.folder / "cache/stoker-cache-1").read_bytes()
        written = int.from_bytes(cache[8:16], "little")
        print(f"# {counts['requests']} requests, {counts['failed']} failed, {written} bytes cached")
        self.assertGreater(counts["failed"], 0)
        self.assertEqual(len(cache), 1 << 20)
        self.assertGreater(written, 2 * len(cache))


if __name__ == "__main__":
    tap.main()
