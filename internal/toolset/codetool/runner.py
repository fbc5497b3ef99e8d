# Runs a script in a child, and alone holds the streams to Hermes.
#
# Input is a line of JSON for the job, and then one for each reply. Its end stops the script, also
# when Hermes was killed. Output is frames: a kind, a length, a newline and that many bytes.
import sys
del sys.path[0]  # a project's files must not stand in for these modules
import json, os, signal, threading, types

GRACE = 5  # seconds between TERM and KILL


def run_script(job, out, err, requests, replies):
    for source, target in (os.open(os.devnull, os.O_RDONLY), 0), (out, 1), (err, 2):
        os.dup2(source, target)
        os.close(source)
    tools = sys.modules["hermes_tools"] = types.ModuleType("hermes_tools")
    vars(tools).update(_requests=open(requests, "wb"), _replies=open(replies, "rb"), _off=job["off"])
    exec(compile(job["module"], "hermes_tools", "exec"), vars(tools))

    def report(kind, error, trace):
        sys.path[:] = clean_path
        import linecache, traceback
        linecache.cache["<script>"] = (0, None, job["code"].splitlines(True), "<script>")
        while trace and trace.tb_frame.f_code.co_filename != "<script>":
            trace = trace.tb_next
        traceback.print_exception(kind, error, trace)

    sys.excepthook, sys.argv, clean_path = report, ["<script>"], list(sys.path)
    sys.path.insert(0, os.getcwd())
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    exec(compile(job["code"], "<script>", "exec"), vars(main))


def supervise(child, source, out, err, requests, replies, scratch):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sink, lock = open(1, "wb", closefd=False), threading.Lock()

    def send(kind, data):
        with lock:
            sink.write(b"%s %d\n%s" % (kind, len(data), data))
            sink.flush()

    def relay(kind, pieces):
        for piece in pieces:
            send(kind, piece)

    def answer():
        try:
            with open(replies, "wb") as pipe:
                for line in source:
                    pipe.write(line)
                    pipe.flush()
                os.killpg(0, signal.SIGTERM)
        finally:
            threading.Timer(GRACE, os.kill, (child, signal.SIGKILL)).start()

    def start(work, *args):
        thread = threading.Thread(target=work, args=args, daemon=True)
        thread.start()
        return thread

    try:
        send(b"\nhermes-script", b"")
        printers = [start(relay, b"out", iter(lambda: os.read(out, 65536), b"")),
                    start(relay, b"err", iter(lambda: os.read(err, 65536), b""))]
        start(relay, b"call", open(requests, "rb"))
        start(answer)
        status = os.waitpid(child, 0)[1]
        os.killpg(0, signal.SIGTERM)
        for printer in printers:
            printer.join(1)  # a process that the script left may hold the pipe
        if scratch:
            import shutil
            shutil.rmtree(scratch, ignore_errors=True)
        send(b"exit", b"%d" % (os.WEXITSTATUS(status) if os.WIFEXITED(status) else 128 + os.WTERMSIG(status)))
    finally:
        os.killpg(0, signal.SIGKILL)


def main():
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    source = open(os.dup(0), "rb")
    job = json.loads(source.readline().decode())
    scratch = None
    if not job["dir"]:
        import tempfile
        scratch = tempfile.mkdtemp(prefix="hermes-script-")
    try:
        os.chdir(scratch or job["dir"])
    except OSError as error:
        sys.exit(str(error))
    out, err, requests, replies = os.pipe(), os.pipe(), os.pipe(), os.pipe()
    ours, theirs = (out[0], err[0], requests[0], replies[1]), (out[1], err[1], requests[1], replies[0])
    child = os.fork()
    for descriptor in theirs if child else ours:
        os.close(descriptor)
    if child:
        supervise(child, source, *ours, scratch)
    source.close()
    run_script(job, *theirs)


main()
