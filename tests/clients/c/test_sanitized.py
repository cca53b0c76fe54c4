"""The C library under the sanitizers."""

import json
import subprocess
from contextlib import suppress

import pytest

from hetric.wire import frames

pytestmark = pytest.mark.external


def build(source, folder, name, *flags):
    sources = [source / f"tests/{name}.c", *source.glob("src/*.c")]
    options = ["-O1", "-g", "-fno-sanitize-recover=all", f"-I{source}/include", *flags]
    subprocess.run(["cc", *options, *sources, "-o", folder / name], check=True)
    return folder / name


def test_any_answers_and_any_calls_harm_nothing_and_allocate_nothing(source, tmp_path):
    fuzz = build(source, tmp_path, "fuzz", "-fsanitize=address,undefined", "-Wl,--wrap=malloc")
    reached = json.loads(subprocess.check_output([fuzz, "socket", "1", "100000"], cwd=tmp_path, timeout=300))
    assert min(reached.values()) > 100, reached


def test_receptions_from_another_thread_arrive_whole_and_in_order(source, tmp_path, mock):
    program = build(source, tmp_path, "threads", "-fsanitize=thread", "-pthread")
    # The thread sanitizer cannot lay its memory out under some kernels' address randomisation.
    with subprocess.Popen(["setarch", "-R", program, mock.path, "50000"], stdout=subprocess.PIPE) as process:
        end, heard = mock.accept(), []
        end.read(), end.write(frames.END)
        with suppress(EOFError):
            while True:
                report = end.read_slot()
                end.grant(report.slot)
                if report.received is not None:
                    assert (report.received.ue_id == 3 * report.received.slot).all()
                    heard += report.received.slot.tolist()
        lost = int(process.stdout.read())
    assert (process.returncode, len(heard) + lost) == (0, 50000)
    assert heard and heard == sorted(set(heard))


def test_the_library_has_no_way_to_lock_print_or_start_a_thread(installed):
    listing = subprocess.check_output(["nm", "-Du", installed / "lib/libhetric.so"], text=True)
    used = {line.split()[-1].partition("@")[0].strip("_").removesuffix("_chk") for line in listing.splitlines()}
    assert "ppoll" in used
    assert not [name for name in used if name.startswith(("pthread", "sem_", "mtx_", "printf", "fprintf", "strerror"))]
    assert not used & {"calloc", "realloc", "strdup", "puts", "write", "read", "poll", "sleep", "usleep", "nanosleep"}
