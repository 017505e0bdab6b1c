"""Token files, tokenizers and packing, through pipebench."""

import gzip
import json
import os
import random
import signal
import struct
import subprocess
import time

import tap
from harness import ProgramTest, write_npy

END = 256
TEXTS = [f"{'word ' * random.Random(number).randrange(12)}café {number}" for number in range(60)]


def byte_tokenizer(end):
    """Each byte is the token of its own number."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in plain]
    vocab = {chr(byte): byte for byte in plain} | {chr(256 + n): b for n, b in enumerate(others)}
    return {
        "added_tokens": [{"id": end, "content": "<|endoftext|>", "special": True}],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
        "model": {"type": "BPE", "vocab": vocab | {"<|endoftext|>": end}, "merges": []},
    }


def joined(batches):
    return [value for _, values in batches for value in values]


def read_shard(path):
    data = path.read_bytes()
    magic, version, count, *rest = struct.unpack_from("<256i", data)
    kind = {(20240520, 1): "H", (20240801, 7): "I"}[magic, version]
    assert not any(rest)
    return list(struct.unpack(f"<{count}{kind}", data[1024:]))


class Tokens(ProgramTest):
    def setUp(self):
        super().setUp()
        self.lines = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)
        self.texts = self.text_file("texts.jsonl", self.lines)
        self.tokenizer = ("--tokenizer", self.text_file("t.json", json.dumps(byte_tokenizer(END))))
        self.rows = (*self.tokenizer, "--recipe", "tokens", "--max-length", 32, "--batch", 4)
        self.stored = [token for text in TEXTS for token in (END, *text.encode())]

    def shard(self, *flags):
        self.call("pack", self.texts, *self.tokenizer, "-o", self.folder / "x.bin", *flags)
        return self.folder / "x.bin"

    def test_the_text_recipe_adds_nothing(self):
        fields = self.dump(self.texts, *self.tokenizer, "--no-shuffle", "--batch", 1)
        self.assertEqual([bytes(ids).decode() for _, ids in fields["tokens"]], TEXTS)
        report = self.json(self.texts, *self.tokenizer, "--epochs", 1)
        self.assertEqual(report["tokens"], len(self.stored) - len(TEXTS))

    def test_concat_is_the_default_for_text(self):
        fields = self.dump(self.texts, *self.rows, "--no-shuffle")
        self.assertEqual(set(fields), {"tokens", "targets", "segments", "positions", "index"})
        expected = [*self.stored[1:], END]
        self.assertEqual(joined(fields["tokens"]), expected + [0] * (-len(expected) % 32))
        self.assertEqual(joined(fields["targets"])[: len(expected)], [*expected[1:], -100])

    def test_a_run_reports_tokens_and_padding(self):
        flags = (self.texts, *self.rows, "--pack", "fit", "--epochs", 1)
        report = self.json(*flags)
        self.assertEqual(report["tokens"], report["samples"] * 32)
        self.assertAlmostEqual(report["padding_share"], 1 - len(self.stored) / report["tokens"], 5)
        self.assertAlmostEqual(report["tokens_per_s"] / report["samples_per_s"], 32, 2)
        self.assertRegex(self.call(*flags).stdout, r"tokens/s.*\n.*% of the packed rows is padding")

    def test_compressed_text_resumes_on_other_ranks(self):
        packed = self.folder / "texts.jsonl.gz"
        packed.write_bytes(gzip.compress(self.lines.encode()))
        flags = (packed, *self.rows, "--pack", "fit", "--epochs", 2)
        state = self.folder / "state"
        self.dump(*flags, "--batch", 2, "--shard", "1/2", "--steps", 3, "--save-state", state)
        rest = self.dump(*flags, "--load-state", state, "--threads", 3)
        self.assertEqual(rest["tokens"], self.dump(*flags, "--threads", 1)["tokens"][3:])

    def test_a_broken_line_is_named_or_skipped(self):
        broken = self.text_file("broken.jsonl", self.lines + '{"text": "cut\n')
        self.assertIn(
            "broken.jsonl:61", self.call(broken, *self.rows, "--epochs", 1, status=1).stderr
        )
        report = self.json(broken, *self.rows, "--epochs", 1, "--on-bad", "skip")
        self.assertEqual(report["bad_samples"], 1)
        described = self.text_file("p.json", self.call("describe", broken, *self.rows).stdout)
        self.assertEqual(len(self.json("check", "--pipeline", described, status=1)["bad"]), 1)

    def test_ids_in_json_lines_are_packed(self):
        lists = self.text_file("ids.jsonl", '{"ids": [1, 2, 3]}\n{"ids": [4]}\n')
        flags = ("--field", "tokens=ids:i32", "--pack", "concat", "--max-length", 4, "--no-shuffle")
        self.assertEqual(
            joined(self.dump(lists, *flags, "--end-token", 0)["tokens"]), [1, 2, 3, 0, 4, 0, 0, 0]
        )
        self.assertEqual(joined(self.dump(lists, *flags)["tokens"]), [1, 2, 3, 4])

    def test_a_described_pipeline_gives_the_same(self):
        extra = ("--document-fields", "labels,cu_seqlens")
        for source in ((self.texts, "--pack", "fit"), (self.shard(),)):
            described = self.call("describe", *source, *self.rows, *extra).stdout
            self.assertEqual(
                self.dump("--pipeline", self.text_file("p.json", described), "--shard", "1/3"),
                self.dump(*source, *self.rows, *extra, "--shard", "1/3"),
            )

    def test_pack_writes_llm_c_shards_that_are_read_as_rows(self):
        self.assertEqual(read_shard(self.shard()), self.stored)
        fields = self.dump(self.folder / "x.bin", "--max-length", 10, "--no-shuffle")
        end = (len(self.stored) - 1) // 10 * 10
        self.assertEqual(joined(fields["tokens"]), self.stored[:end])
        self.assertEqual(joined(fields["targets"]), self.stored[1 : end + 1])

    def test_pack_takes_the_documents_of_a_pipeline_file(self):
        def pack(*stages, status=0):
            stages = [{"stage": "files", "paths": str(self.texts)}, *stages]
            path = self.text_file("p.json", json.dumps({"stoker_pipeline": 1, "stages": stages}))
            return self.call("pack", "--pipeline", path, "-o", output, "--overwrite", status=status)

        output = self.folder / "x.bin"
        bpe = {"stage": "bpe", "tokenizer": str(self.tokenizer[1])}
        rows = {"stage": "pack", "length": 8, "method": "concat"}
        pack(bpe, rows, {"stage": "shuffle_window", "size": 4}, {"stage": "batch", "size": 2})
        self.assertEqual(read_shard(output), self.stored)
        pack({"stage": "take", "count": 1}, bpe | {"to": "ids"}, rows | {"end_token": 7})
        self.assertEqual(read_shard(output), [7, *TEXTS[0].encode()])
        self.assertIn("never ends", pack({"stage": "repeat", "epochs": -1}, bpe, status=2).stderr)
        self.assertIn("shard stage", pack({"stage": "shard"}, bpe, status=2).stderr)
        output = self.texts
        pack(bpe, status=2)
        self.assertEqual(self.texts.read_text(), self.lines)

    def test_a_folder_with_two_sets_of_shards_is_refused(self):
        for name in ("train_1.bin", "val_0.bin"):
            self.shard().rename(self.folder / name)
        self.assertRegex(self.call("check", self.folder, status=1).stderr, r"name-\{0..9\}\n")

    def test_a_large_vocabulary_takes_32_bits(self):
        self.text_file("t.json", json.dumps(byte_tokenizer(70000)))
        self.assertEqual(read_shard(self.shard()), [70000 if t == END else t for t in self.stored])

    def test_shards_replace_an_earlier_result_only_if_asked_and_wholly(self):
        for size in (300, 900, None, 1000):
            self.shard("--overwrite", *(("--shard-tokens", size) if size else ()))
            shards = [read_shard(path) for path in sorted(self.folder.glob("x*"))]
            self.assertEqual(sum(shards, []), self.stored)
            self.assertEqual({len(shard) for shard in shards[:-1]}, {size} if size else set())
        pack = ("pack", self.texts, *self.tokenizer, "-o")
        self.assertIn("--overwrite", self.call(*pack, self.folder / "x.bin", status=2).stderr)
        self.call(*pack, self.texts, "--overwrite", status=2)
        self.assertEqual(self.texts.read_text(), self.lines)

    def test_a_pack_that_fails_or_is_stopped_leaves_nothing(self):
        flags = (*self.tokenizer, "-o", self.folder / "x.bin", "--shard-tokens", 500)
        self.call("pack", self.text_file("broken.jsonl", self.lines * 9 + "{\n"), *flags, status=1)
        self.assertEqual(list(self.folder.glob("x*")), [])
        command = [os.environ["PIPEBENCH"], "pack", "-", *map(str, flags)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            run.stdin.write(self.lines.encode() * 200)
            run.stdin.flush()
            while run.poll() is None and not list(self.folder.glob("x*.1.part")):
                time.sleep(0.01)
            run.send_signal(signal.SIGINT)
            self.assertEqual(run.wait(), 130)
        self.assertEqual(list(self.folder.glob("x*")), [])

    def test_check_counts_documents_tokens_and_lengths(self):
        lengths = sorted(len(text.encode()) for text in TEXTS)
        expected = {"min": lengths[0], "median": lengths[30], "max": lengths[-1]}
        report = self.json("check", self.texts, *self.tokenizer)
        self.assertEqual(
            (report["documents"], report["tokens"], report["length"]), (60, sum(lengths), expected)
        )
        shard = self.shard()
        for flags in (self.tokenizer, ("--end-token", END)):
            report = self.json("check", shard, *flags)
            self.assertEqual(
                (report["documents"], report["tokens"], report["length"]),
                (60, len(self.stored), expected),
            )
        self.assertIn("--end-token", self.call("check", shard).stdout)
        self.assertIn(
            "has the id 256", self.call("check", shard, "--vocab-size", 256, status=1).stdout
        )

    def test_peek_prints_rows(self):
        rows = self.json(
            "peek", self.texts, *self.rows, "--pack", "fit", "--max-length", 128, "--batch", 99
        )["rows"]
        self.assertEqual(sorted("".join(rows).split("<|endoftext|>")), sorted([*TEXTS, ""]))
        flags = (self.shard(), "--max-length", 5, "--no-shuffle")
        self.assertEqual(self.json("peek", *flags)["rows"][0], "256 119 111 114 100")
        self.assertIn("<|endoftext|>word\n", self.call("peek", *flags, *self.tokenizer).stdout)
        loud = self.text_file("loud.jsonl", '{"text": "\\u001b[2J"}\n')
        self.assertIn("\\x1b[2j", self.call("peek", loud, *self.tokenizer).stdout.lower())

    def test_bare_tokens_and_arrays_are_read_when_named(self):
        bare = self.folder / "train.bin"
        bare.write_bytes(struct.pack("<9H", *range(9)))
        array = write_npy(self.folder / "ids.npy", "<u2", (9,), bare.read_bytes())
        self.assertIn("--token-dtype", self.call(bare, status=1).stderr)
        for source in ((bare, "--token-dtype", "u16"), (array, "--recipe", "tokens")):
            fields = self.dump(*source, "--max-length", 4, "--no-shuffle")
            self.assertEqual(joined(fields["targets"]), list(range(1, 9)))

    def test_the_global_batch_may_change_on_request(self):
        flags = (self.shard(), "--max-length", 16, "--batch", 4)
        state = self.folder / "state"
        seen = []
        for rank in range(2):
            saving = ("--shard", f"{rank}/2", "--steps", 2, "--save-state", state)
            seen += joined(self.dump(*flags, *saving)["index"])
        resuming = (*flags, "--load-state", state)
        self.assertIn("resume by sample", self.call(*resuming, status=1).stderr)
        for rank in range(3):
            seen += joined(
                self.dump(*resuming, "--shard", f"{rank}/3", "--resume-by-sample")["index"]
            )
        self.assertEqual(
            sorted(n for n in seen if n >= 0), list(range((len(self.stored) - 1) // 16))
        )

    def test_a_blend_is_dumped_only_up_to_a_limit(self):
        rows = [
            {"stage": "files", "paths": str(self.shard())},
            {"stage": "token_rows", "length": 8},
        ]
        stages = [
            {"stage": "blend", "datasets": [rows, rows], "weights": [1, 1]},
            {"stage": "batch", "size": 2},
        ]
        path = self.text_file("p.json", json.dumps({"stoker_pipeline": 1, "stages": stages}))
        refused = self.call("dump", "--pipeline", path, "-o", self.folder / "all", status=2)
        self.assertIn("never ends; give --steps", refused.stderr)
        self.assertEqual(joined(self.dump("--pipeline", path, "--steps", 2)["source"]), [1, 0] * 2)

    def test_wrong_flags_say_what_is_missing(self):
        self.assertIn("--tokenizer", self.call(self.texts, "--recipe", "tokens", status=2).stderr)
        self.assertIn("token_rows", self.call(self.shard(), "--pack", "fit", status=2).stderr)
        missing = self.call(self.texts, "--tokenizer", self.folder / "none.json", status=2)
        self.assertIn("none.json", missing.stderr)


if __name__ == "__main__":
    tap.main()
