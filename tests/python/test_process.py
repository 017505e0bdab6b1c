"""The GIL, signals, exit, fork and the garbage collector. A failure here is often a hang."""

import pytest

# Its record 9 never comes, unless `release` is set.
STUCK = """
        entered, release = threading.Event(), threading.Event()
        class Items:
            def __len__(self): return 100
            def __getitem__(self, record):
                if record == 9:
                    entered.set()
                    while not release.wait(0.01): pass
                return record
        data = stoker.from_sequence(Items(), {"data": "i64"}).batch(4)
"""
BUSY = """
        data = stoker.from_sequence(range(1000)).map(lambda s: {"x": np.ones(99).sum()}).batch(4)
"""


def test_other_threads_run_while_it_waits(run_python):
    script = """
        threading.Thread(target=lambda: (entered.wait(), time.sleep(0.1), release.set())).start()
        print(len(list(stoker.Loader(data, threads=1))))
    """
    assert run_python(STUCK + script) == "25"


@pytest.mark.parametrize("action", ["list(loader)", "loader.tune()"])
@pytest.mark.parametrize("threads", [0, 2])
def test_ctrl_c_stops_a_wait(run_python, threads, action):
    script = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt():
            entered.wait()
            os.kill(os.getpid(), signal.SIGINT)
            if "tune" in "{action}":
                release.set()
        threading.Thread(target=interrupt).start()
        loader = stoker.Loader(data, threads={threads})
        try:
            {action}
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(STUCK + script) == "interrupted"


def test_ctrl_c_stops_a_source_that_is_slow_to_open(run_python):
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.mkfifo("pipe")
        def interrupt():
            os.open("pipe", os.O_WRONLY)
            os.kill(os.getpid(), signal.SIGINT)
        threading.Thread(target=interrupt).start()
        try:
            stoker.from_path("pipe")
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(script) == "interrupted"


def test_a_signals_handler_can_save_the_state(run_python):
    script = """
        loader = stoker.Loader(data, threads=1)
        def save(*_):
            print(loader.state_dict()["batches"])
            release.set()
        def terminate():
            entered.wait()
            os.kill(os.getpid(), signal.SIGTERM)
        signal.signal(signal.SIGTERM, save)
        threading.Thread(target=terminate).start()
        print(len(list(loader)))
    """
    assert run_python(STUCK + script) in ("0\n25", "1\n25", "2\n25")


def test_it_exits_with_workers_running(run_python):
    script = """
        loaders = [stoker.Loader(data.prefetch(200), threads=3) for _ in range(3)]
        kept = [next(iter(loader)) for loader in loaders]
        def read_for_ever():
            for _ in stoker.Loader(data.repeat()):
                reading.set()
        reading = threading.Event()
        threading.Thread(target=read_for_ever, daemon=True).start()
        print(reading.wait())
    """
    assert run_python(BUSY + script) == "True"


def test_a_child_gets_an_error_and_can_make_its_own_loader(run_python):
    script = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        loader = stoker.Loader(data, threads=2)
        running = iter(loader)
        kept = next(running)
        if os.fork() == 0:
            for use in (running.__next__, lambda: list(loader), loader.stats, loader.state_dict):
                try:
                    use()
                except stoker.Error as error:
                    print("forked" in str(error))
            print(len(list(stoker.Loader(data))), kept["data"].tolist())
        else:
            print(os.wait()[1], len(list(running)))
    """
    assert run_python(BUSY + script) == "True\n" * 4 + "250 [0, 1, 2, 3]\n0 249"


def test_a_loader_that_is_dropped_stops_its_workers(run_python):
    script = """
        import gc, weakref
        def workers():
            names = [f"/proc/self/task/{task}/comm" for task in os.listdir("/proc/self/task")]
            return sum(open(name).read() == "stoker-worker\\n" for name in names)
        class Module:
            def __init__(self):
                self.loader = stoker.Loader(data.map(self.change_nothing).batch(2), threads=2)
            def change_nothing(self, sample):
                return sample
        data = stoker.from_arrays(x=np.ones(99))
        module = Module()
        next(iter(module.loader))
        print(workers())
        gone = weakref.ref(module)
        del module
        while gone():
            gc.collect()
        while True:
            try:
                if not workers():
                    break
            except OSError:
                pass
    """
    assert run_python(script) == "2"
