"""S3 and HTTP, against a real MinIO behind a proxy that misbehaves."""

import base64
import gzip
import itertools
import json
import os
import random
import re
import shutil
import signal
import ssl
import struct
import subprocess
import threading
import unittest

import tap
from harness import ProgramTest, tar_of, tfrecord_of, write_npy
from servers import HOST, KEY_ID, SECRET, Message, Minio, Proxy, answer, environment, free_port

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError:
    pa = None

COUNT = 24
ODD_NAMES = ("a b+c", "x=y&z", "100%", "é~(1)", "#;,@")
FILES = ("list.txt", "shards/{0..2}.tar", "all.tfrecord", "train_images.npy", "texts.jsonl")
FILES += ("texts.jsonl.gz", "tokens.bin")
RUN = ("--epochs", 1, "--batch", 4, "--digest")


def write_data(root):
    names = [*ODD_NAMES, *range(len(ODD_NAMES), COUNT)]
    classes = ("cat", "dog & wolf", "fox")
    paths = [root / "photos" / classes[n % 3] / f"{name}.jpg" for n, name in enumerate(names)]
    for path in (*paths, root / "shards/0"):
        path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run([os.environ["MAKE_PHOTOS"], *paths], check=True)
    photos = [path.read_bytes() for path in paths]
    lines = (f"./{path.relative_to(root)} {n % 3}\n" for n, path in enumerate(paths))
    (root / "list.txt").write_text("".join(lines))
    for shard in range(3):
        members = [
            member
            for n in range(shard, COUNT, 3)
            for member in ((f"{n}.jpg", photos[n]), (f"{n}.cls", b"%d" % (n % 2)))
        ]
        (root / f"shards/{shard}.tar").write_bytes(tar_of(members))
    examples = ({"image": photo, "label": n % 3} for n, photo in enumerate(photos[:8]))
    (root / "all.tfrecord").write_bytes(tfrecord_of(examples))
    noise = random.Random(0).randbytes
    write_npy(root / "train_images.npy", "<i4", (COUNT, 12000), noise(48000 * COUNT))
    write_npy(root / "train_labels.npy", "|u1", (COUNT,), bytes(n % 3 for n in range(COUNT)))
    texts = (json.dumps({"text": f"word {n} " * 30, "label": n % 2}) for n in range(COUNT))
    (root / "texts.jsonl").write_text("\n".join(texts))
    (root / "texts.jsonl.gz").write_bytes(gzip.compress((root / "texts.jsonl").read_bytes()))
    header = struct.pack("<256i", 20240520, 1, 20000, *[0] * 253)
    (root / "tokens.bin").write_bytes(header + noise(40000))


def faults(share, choices):
    draws = random.Random(0)
    return lambda request: draws.choice(choices) if draws.random() < share else None


def is_photo_read(request):
    return request.target.endswith(".jpg") and request.headers["range"] != "bytes=0-0"


@unittest.skipUnless(shutil.which("minio"), "MinIO is not installed")
class Remote(ProgramTest):
    @classmethod
    def setUpClass(cls):
        cls.minio = Minio.for_tests(cls)
        cls.data = cls.minio.folder / "data"
        write_data(cls.data)
        cls.digests = {}
        for bucket in ("private", "public"):
            cls.minio.make_bucket(bucket, is_public=bucket == "public")
            cls.minio.upload(cls.data, bucket)
        # What consoles make for a folder.
        cls.minio.put("private/photos/fox/", b"")

    def setUp(self):
        super().setUp()
        self.proxy = self.new_proxy()
        self.variables = environment(self.folder, self.proxy.url)

    def new_proxy(self, tls=None):
        proxy = Proxy(self.minio.port, tls)
        self.addCleanup(proxy.close)
        return proxy

    def call(self, *arguments, **options):
        result = super().call(*arguments, env=self.variables, timeout=120, **options)
        for secret in (SECRET, KEY_ID, "hush"):
            self.assertNotIn(secret, result.stdout + result.stderr)
        return result

    def start(self, *arguments):
        command = [os.environ["PIPEBENCH"], *map(str, arguments), "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(command, env=self.variables, text=True, **pipes)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def flags_for(self, source):
        name = str(source)
        return ("--size", 16) if re.search("photos|list|shards|tfrecord", name) else ()

    def report(self, source, *flags):
        return self.json(source, *RUN, *self.flags_for(source), *flags)

    def digest_on_disk(self, name):
        if name not in self.digests:
            self.digests[name] = self.report(self.data / name)["digest"]
        return self.digests[name]

    def assert_same(self, name, root="s3://private", *flags):
        report = self.report(f"{root}/{name}", *flags)
        self.assertEqual(report["digest"], self.digest_on_disk(name), name)
        return report

    def refusal(self, source, *flags):
        return self.call(source, *RUN, *flags, status=1).stderr

    def drop_keys(self):
        del self.variables["AWS_ACCESS_KEY_ID"], self.variables["AWS_SECRET_ACCESS_KEY"]

    # ---- The same bytes ----

    def test_every_format_gives_what_it_does_from_disk(self):
        for name in ("photos", "photos/", "shards", *FILES):
            self.assert_same(name)
        for request in self.proxy.requests:
            self.assertIn("x-amz-content-sha256", request.headers)

    def test_and_over_http(self):
        for name in FILES:
            self.assert_same(name, f"{self.proxy.url}/public")
        self.assertFalse(any("authorization" in each.headers for each in self.proxy.requests))
        self.assertIn("HTTP has no listings", self.refusal(f"{self.proxy.url}/public/photos/"))

    def test_and_with_requests_failing(self):
        choices = (
            "cut",
            "short",
            answer(503, "SlowDown"),
            answer(500),
            answer(400, "RequestTimeout"),
        )
        for share, names in ((0.05, ("photos", "shards", *FILES)), (0.2, ("photos", "shards"))):
            self.proxy.rule = faults(share, choices)
            reports = [self.assert_same(name) for name in names]
            self.assertGreater(sum(report["remote_retries"] for report in reports), 0)

    def test_and_from_servers_that_ignore_or_shorten_ranges(self):
        def ignore(request):
            request.headers.pop("range", None)

        def shorten(request):
            first, last = map(int, re.findall(r"\d+", request.headers.get("range", "0-0")))
            request.headers["range"] = f"bytes={first}-{min(last, first + 9000)}"

        for self.proxy.rule in (ignore, shorten):
            for name in ("list.txt", "shards/{0..2}.tar"):
                self.assert_same(name, f"{self.proxy.url}/public")

    def test_state_moves_between_disk_and_bucket(self):
        state = self.folder / "state"
        for name in ("photos", "shards", "train_images.npy", "tokens.bin"):
            places = (self.data / name, f"s3://private/{name}")
            digests = set()
            for saver, loader in (places, places[::-1], places[:1] * 2):
                self.report(saver, "--steps", 2, "--save-state", state)
                digests.add(self.report(loader, "--load-state", state)["digest"])
            self.assertEqual(len(digests), 1)
            self.assertNotIn(self.digest_on_disk(name), digests)

    @unittest.skipUnless(pa, "pyarrow is not installed")
    def test_parquet_in_both_layouts_with_requests_failing(self):
        photos = [{"bytes": file.read_bytes()} for file in sorted(self.data.rglob("*.jpg"))]
        table = pa.table({"image": photos, "label": [n % 3 for n in range(COUNT)]})
        state = self.folder / "state"
        self.proxy.rule = faults(0.1, ("cut", "short", answer(500)))
        for compression in ("none", "gzip"):
            local = self.folder / f"photos-{compression}.parquet"
            pq.write_table(table, local, 6, compression=compression, use_dictionary=False)
            self.minio.put(f"private/{local.name}", local.read_bytes())
            self.report(local, "--steps", 2, "--save-state", state)
            for flags in ((), ("--load-state", state)):
                digest = self.report(f"s3://private/{local.name}", *flags)["digest"]
                self.assertEqual(digest, self.report(local, *flags)["digest"])

    def test_the_documents_of_a_pack_are_fetched_together(self):
        lines = (json.dumps({"ids": list(range(n, n + 20))}) + "\n" for n in range(200))
        local = self.text_file("ids.jsonl", "".join(lines))
        self.minio.put("private/ids.jsonl", local.read_bytes())
        flags = ("--field", "tokens=ids:i32", "--pack", "concat", "--max-length", 32)
        report = self.report("s3://private/ids.jsonl", *flags)
        self.assertEqual(report["digest"], self.report(local, *flags)["digest"])
        self.assertGreaterEqual(report["records_read_ahead"], 200)

    def test_listings_come_in_pages(self):
        def shorten_pages(request):
            request.first_line = request.first_line.replace("max-keys=1000", "max-keys=2")

        self.drop_keys()
        self.proxy.rule = shorten_pages
        self.assert_same("photos", "s3://public")
        tokens = [each for each in self.proxy.requests if "continuation-token" in each.target]
        self.assertGreaterEqual(len(tokens), 9)

    def test_a_damaged_listing_is_asked_for_again_and_never_believed(self):
        half = b"<ListBucketResult><IsTruncated>false</IsTruncated>"
        page = Message("HTTP/1.1 200 OK", {"content-length": str(len(half))}, half)
        first = iter([page])
        self.proxy.rule = lambda request: next(first, None) if "=1000" in request.target else None
        self.assert_same("photos")
        self.proxy.rule = lambda request: page if "fox" in request.target else None
        self.assertIn("cannot list s3://private/photos/fox", self.refusal("s3://private/photos"))

    def test_a_tar_is_indexed_in_few_requests_and_the_index_can_be_shared(self):
        members = [(f"{n}.txt", b"word " * 600) for n in range(2000)]
        self.minio.put("private/many.tar", tar_of(members))
        opening = ("s3://private/many.tar", "--recipe", "plain", "--steps", 0, "--index-cache")
        self.call(*opening, self.folder / "indexes")
        self.assertLess(len(self.proxy.requests), 60)
        self.assertGreater(self.proxy.sent_bytes, 6e6)
        self.minio.upload(self.folder / "indexes", "private/indexes")
        self.proxy.sent_bytes = 0
        self.call(*opening, "s3://private/indexes")
        self.assertLess(self.proxy.sent_bytes, 1e6)

    # ---- Failures ----

    def test_refusals_name_the_url_and_the_reason(self):
        self.minio.put("private/nothing.tar", b"")
        for source, reason in {
            "s3://private/missing.tar": "404 NoSuchKey",
            "s3://no-bucket/a.tar": "404 NoSuchBucket",
            "s3://private/missing/": "No such file",
            "s3://private/nothing.tar": "empty",
            f"{self.proxy.url}/private/list.txt": "403 AccessDenied",
            f"http://{HOST}:{free_port()}/a.tar": "Connection refused",
        }.items():
            self.assertRegex(self.refusal(source), f"{re.escape(source)}.*{reason}")
        self.assertIn("BUCKET/KEY", self.refusal("s3://me:hush@private/a.tar"))
        self.assertIn("https://, not gs://; for another", self.refusal("gs://private/a.tar?hush"))
        self.variables["AWS_SECRET_ACCESS_KEY"] = "hush"
        self.assertIn("403 SignatureDoesNotMatch", self.refusal("s3://private/photos"))
        self.drop_keys()
        self.assertIn("no credentials were found", self.refusal("s3://private/photos"))

    def test_a_lasting_failure_is_an_error_and_no_bad_sample(self):
        self.variables["AWS_MAX_ATTEMPTS"] = "2"
        broken = answer(500, "InternalError", "the disk is on fire")
        self.proxy.rule = lambda request: broken if request.target.endswith("/7.jpg") else None
        message = self.refusal("s3://private/list.txt", "--on-bad", "skip")
        self.assertRegex(message, r"s3://private/.*7\.jpg.*500 InternalError.*on fire.*2 attempts")

    def test_a_run_that_loses_its_server_can_be_resumed(self):
        self.variables["AWS_MAX_ATTEMPTS"] = "1"
        state = self.folder / "state"
        # The last class is lost, so the data cannot be fingerprinted either.
        self.proxy.rule = lambda request: answer(500) if "/fox/" in request.target else None
        flags = ("--no-shuffle", "--size", 16)
        self.call(
            "s3://private/photos", *RUN, *flags, "--steps", 5, "--save-state", state, status=1
        )
        self.proxy.rule = lambda request: None
        resumed = self.report("s3://private/photos", *flags, "--load-state", state)
        self.report(self.data / "photos", *flags, "--steps", 4, "--save-state", state)
        expected = self.report(self.data / "photos", *flags, "--load-state", state)
        self.assertEqual((resumed["samples"], resumed["digest"]), (8, expected["digest"]))

    def test_an_outage_is_not_taken_for_a_missing_file(self):
        self.variables["AWS_MAX_ATTEMPTS"] = "1"
        self.proxy.rule = lambda request: answer(500) if "labels" in request.target else None
        self.assertRegex(self.refusal("s3://private/train_images.npy"), "labels.*500")

    def test_a_file_that_a_list_names_in_vain_is_a_bad_sample(self):
        self.minio.put("private/gap-list.txt", b"photos/cat/6.jpg 0\nphotos/cat/gone.jpg 1\n")
        report = self.report("s3://private/gap-list.txt", "--on-bad", "skip", "--tail", "keep")
        self.assertEqual((report["samples"], report["bad_samples"]), (1, 1))

    def test_an_object_that_changes_is_an_error(self):
        content = (self.data / "train_images.npy").read_bytes()
        for heeds_conditions in (True, False):
            self.minio.put("private/changing.npy", content)
            changes = iter([content[:-1] + bytes([content[-1] ^ 1])])

            def change(request, changes=changes, heeds=heeds_conditions):
                if request.headers.get("range", "bytes=0").startswith("bytes=48"):
                    for changed in changes:
                        self.minio.put("private/changing.npy", changed)
                    self.tag = request.headers["if-match"]
                if not heeds:
                    request.headers.pop("if-match", None)

            self.proxy.rule = change
            message = self.refusal("s3://private/changing.npy")
            self.assertIn("s3://private/changing.npy has changed since it was opened", message)
            self.assertRegex(self.tag, '^"[0-9a-f]{32}"$')

    def test_a_straggler_gets_a_second_try(self):
        hangs = iter(["hang"])
        self.proxy.rule = lambda request: next(hangs, None) if is_photo_read(request) else None
        self.assertGreaterEqual(self.assert_same("photos")["remote_retries"], 1)
        self.assertIsNone(next(hangs, None))

    def test_closing_does_not_wait_for_reads_that_hang(self):
        # Waiting for all their attempts would take five minutes.
        waiting = threading.Event()
        self.proxy.rule = lambda each: (waiting.set() or "hang") if is_photo_read(each) else None
        process = self.start("s3://private/photos", *RUN)
        self.assertTrue(waiting.wait(60))
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
        self.assertIn(process.returncode, (128 + signal.SIGINT, -signal.SIGINT))

    def test_failing_allocations(self):
        for source in ("s3://private/shards/0.tar", "s3://private/few"):
            for name in ("a/1.jpg", "b/2.jpg"):
                self.minio.put(f"private/few/{name}", (self.data / "photos/cat/6.jpg").read_bytes())
            self.assertGreater(
                int(self.call("allocations", source, program="FAIL_EACH").stdout), 20
            )

    @unittest.skipUnless(os.environ["LIBSTOKER"].count(".so"), "there is no shared library")
    def test_a_host_may_fork_and_unload_the_library(self):
        # What an unloaded library kept for good looks like a leak.
        self.variables["ASAN_OPTIONS"] = "detect_leaks=0"
        url = f"{self.proxy.url}/public/shards/0.tar?key=hush"
        output = self.call(os.environ["LIBSTOKER"], url, program="REMOTE_HOST").stdout
        before, after = output.split("unloaded")
        self.assertEqual(before.count("/public/shards/0.tar"), 2)
        self.assertIn("thread stoker-network", before)
        self.assertNotIn("stoker-network", after)

    # ---- Credentials ----

    def write_settings(self, variable, text):
        self.variables[variable] = str(self.text_file(variable, text))

    def test_keys_and_the_endpoint_come_from_a_profile(self):
        self.drop_keys()
        keys = f"aws_access_key_id = {KEY_ID}\r\naws_secret_access_key={SECRET}\r\n"
        wrong = "[default]\naws_access_key_id = hush\naws_secret_access_key = hush\n"
        self.write_settings("AWS_SHARED_CREDENTIALS_FILE", f"\ufeff[work]\r\n{keys}{wrong}")
        self.write_settings("AWS_CONFIG_FILE", "[profile role]\nrole_arn = arn:aws:iam::1:role/a\n")
        source = "s3://private/tokens.bin"
        self.assertIn("InvalidAccessKeyId", self.refusal(source))
        for self.variables["AWS_PROFILE"], reason in (("no", "neither"), ("role", "needs a role")):
            self.assertIn(reason, self.refusal(source))
        self.variables["AWS_PROFILE"] = "work"
        self.assert_same("tokens.bin")

    def test_a_process_gives_keys_and_renews_them(self):
        self.drop_keys()
        keys = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET}
        output, log = self.folder / "output", self.folder / "log"
        self.write_settings(
            "AWS_CONFIG_FILE", f"[default]\ncredential_process = echo >>{log}; cat {output}\n"
        )
        output.write_text(json.dumps(keys | {"Expiration": "2999-01-01T00:00:00Z"}))
        self.assert_same("photos")
        self.assertEqual(log.read_text(), "\n")
        output.write_text(json.dumps(keys | {"Expiration": "2001-01-01T00:00:00+02:00"}))
        self.proxy.latency = 0.3
        self.assert_same("tokens.bin")
        self.assertGreater(len(log.read_text()), 2)
        output.write_text(json.dumps(keys)[:-1])
        self.assertIn("did not print JSON", self.refusal("s3://private/photos"))
        self.write_settings("AWS_CONFIG_FILE", "[default]\ncredential_process = echo hush; exit 3")
        self.assertIn("failed with status 3", self.refusal("s3://private/photos"))

    def test_a_bucket_in_another_region_is_found_and_no_redirect_is_followed(self):
        other = self.new_proxy()
        moved = answer(
            301, "PermanentRedirect", x_amz_bucket_region="us-east-1", location=other.url
        )
        self.variables["AWS_REGION"] = "eu-west-1"
        self.proxy.rule = lambda each: moved if "eu-west" in each.headers["authorization"] else None
        self.assert_same("photos")
        self.variables["AWS_SESSION_TOKEN"] = "hush-hush"
        away = answer(307, "TemporaryRedirect", "with hush-hush", location=other.url)
        self.proxy.rule = lambda request: away
        self.assertIn("307 TemporaryRedirect", self.refusal("s3://private/photos"))
        self.assertEqual(self.proxy.requests[-1].headers["x-amz-security-token"], "hush-hush")
        self.assertEqual(other.requests, [])

    def test_the_secrets_of_a_url_reach_its_server_and_nothing_else(self):
        other = self.new_proxy()

        def redirect(request):
            return answer(302, location=other.url + request.target.partition("?")[0])

        self.proxy.rule = redirect
        name = "shards/{0..2}.tar"
        url = f"{self.proxy.url.replace('//', '//me:hush@')}/public/{name}?key=hush"
        outputs = {flag: self.folder / flag for flag in ("--trace", "--report", "--save-state")}
        report = self.report(url, *itertools.chain(*outputs.items()))
        self.assertEqual(report["digest"], self.digest_on_disk(name))
        for output in outputs.values():
            self.assertNotIn(b"hush", output.read_bytes())
        for request in self.proxy.requests:
            self.assertTrue(request.target.endswith(".tar?key=hush"))
            self.assertEqual(base64.b64decode(request.headers["authorization"][6:]), b"me:hush")
        self.assertTrue(other.requests)
        for request in other.requests:
            self.assertNotRegex(request.head().decode(), "hush|authorization")
        self.call("check", url)
        self.assertIn("404", self.refusal(url.replace("shards", "missing")))

        text = self.call("describe", url).stdout
        refused = self.call("--pipeline", self.text_file("saved.json", text), status=1)
        self.assertIn("whole URL", refused.stderr)
        whole = re.sub('"http[^"]*"', f'"{url}"', text)
        self.call("--pipeline", self.text_file("whole.json", whole), "--steps", 1)
        listed = self.text_file("list.txt", f"{url.replace(name, 'gone.jpg')} 0\n")
        result = self.call("check", listed, "--format", "list", status=1)
        self.assertIn("gone.jpg", result.stdout, result.stderr)

    def test_certificates_are_verified(self):
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a"
        names = ("-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate)
        subprocess.run([*command.split(), *names], check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        secure = self.new_proxy(tls)
        self.variables["AWS_ENDPOINT_URL"] = secure.url
        self.assertIn("certificate", self.refusal("s3://private/photos"))
        self.variables["AWS_CA_BUNDLE"] = str(certificate)
        self.assert_same("photos")
        self.variables["SSL_CERT_FILE"] = str(certificate)
        self.assert_same("tokens.bin", f"{secure.url}/public")
        secure.rule = lambda request: answer(302, location=self.proxy.url + request.target)
        self.assertIn("weaker protocol", self.refusal(f"{secure.url}/public/tokens.bin"))
        self.assertEqual(self.proxy.requests, [])

    def test_reads_that_a_worker_waits_for_are_reported(self):
        stream = self.report("s3://private/texts.jsonl.gz")
        self.assertGreaterEqual(
            stream["remote_bytes"], (self.data / "texts.jsonl.gz").stat().st_size
        )
        photo = self.data / "photos/fox/5.jpg"
        line = json.dumps({"file": "s3://private/photos/fox/5.jpg"}) + "\n"
        named = [self.text_file("named.jsonl", line * 8), "--field", "image=file", "--size", 16]
        self.assertGreaterEqual(self.report(*named)["remote_bytes"], 8 * photo.stat().st_size)

    # ---- The disk cache ----

    def test_the_disk_cache_serves_later_epochs_and_runs(self):
        cache = ("--disk-cache", self.folder / "a/cache", "--disk-cache-size", "64M")
        for name in ("photos", "shards"):
            report = self.report(f"s3://private/{name}", *cache, "--epochs", 20)
            self.assertGreater(report["disk_cache_hits"], 10 * COUNT)
            self.assertGreater(report["disk_cache_hits"], report["remote_requests"])
            report = self.assert_same(name, "s3://private", *cache[:2])
            self.assertEqual(report["remote_bytes"], 0)
            self.assertGreaterEqual(report["disk_cache_hits"], COUNT)

    def test_the_disk_cache_never_gives_old_or_damaged_bytes(self):
        shutil.copytree(self.data / "photos", self.folder / "photos")
        cache = ("--disk-cache", self.folder / "cache", "--disk-cache-size", "8M")

        def compare():
            self.minio.upload(self.folder / "photos", "private/own-photos")
            digest = self.report("s3://private/own-photos", *cache)["digest"]
            self.assertEqual(digest, self.report(self.folder / "photos")["digest"])
            return digest

        first = compare()
        shutil.copy(self.folder / "photos/cat/6.jpg", self.folder / "photos/cat/9.jpg")
        self.assertNotEqual(compare(), first)
        (file,) = (self.folder / "cache").iterdir()
        content = bytearray(file.read_bytes())
        content[5000::997] = bytes(len(content[5000::997]))
        file.write_bytes(content)
        compare()
        file.write_text("my own notes")
        self.assertIn("not a disk cache", self.refusal("s3://private/photos", *cache))
        self.assertEqual(file.read_text(), "my own notes")

    def test_ranks_share_a_small_cache_and_survive_those_that_are_killed(self):
        rows = write_npy(self.folder / "rows.npy", "<i4", (60, 10000), os.urandom(2400000))
        self.minio.put("private/rows.npy", rows.read_bytes())
        run = ("--batch", 4, "--digest", "--epochs")
        cached = ("s3://private/rows.npy", "--disk-cache", self.folder / "cache")
        cached += ("--disk-cache-size", "1M", *run)
        victim = self.start(*cached, 10**6)
        ranks = [self.start(*cached, 3, "--shard", f"{rank}/3") for rank in range(3)]
        count = itertools.count()
        self.proxy.rule = lambda request: victim.kill() if next(count) == 100 else None
        for rank, process in enumerate(ranks):
            expected = self.json(rows, *run, 3, "--shard", f"{rank}/3")["digest"]
            self.assertEqual(json.loads(process.communicate()[0])["digest"], expected)
        self.assertEqual(victim.wait(), -signal.SIGKILL)
        self.assertEqual(self.json(*cached, 2)["digest"], self.json(rows, *run, 2)["digest"])
        self.assertEqual(
            [file.stat().st_size for file in (self.folder / "cache").iterdir()], [1 << 20]
        )

    # ---- The verdict ----

    def test_the_verdict_names_what_holds_the_network_back(self):
        def verdict():
            report = self.assert_same("train_images.npy")
            return report["verdict"] + report["advice"]

        self.proxy.latency = 0.15
        self.assertRegex(verdict(), r"latency.*after \d+ ms.*nearer")
        self.proxy.latency = 0
        self.proxy.rule = faults(0.3, [answer(503, "SlowDown")])
        self.assertRegex(verdict(), "throttling.*prefixes")


if __name__ == "__main__":
    tap.main()
