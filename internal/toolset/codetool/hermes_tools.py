"""The agent's tools, for scripts. The runner sets _requests, _replies and _off."""

import json as _json
import os as _os
import shlex as _shlex
import threading as _threading
import time as _time

_lock = _threading.Lock()
_pid = _os.getpid()
_calls = 0


def _call(name, more, **arguments):
    global _calls
    if _os.getpid() != _pid:
        raise RuntimeError("tools can be called from threads, but not from a forked process")
    arguments.update(more)
    with _lock:
        _calls += 1
        request = {"id": _calls, "name": name, "arguments": arguments}
        _requests.write(_json.dumps(request, default=_os.fspath, allow_nan=False).encode() + b"\n")
        _requests.flush()
        for line in _replies:
            reply = _json.loads(line.decode())
            if reply["id"] == _calls:  # others answer calls that an exception cut short
                return reply["result"]
    raise SystemExit("the script was stopped")


def web_search(query, limit=5, **more):
    return _call("web_search", more, query=query, limit=limit)


def web_extract(urls, **more):
    return _call("web_extract", more, urls=urls)


def read_file(path, offset=1, limit=500, **more):
    return _call("read_file", more, path=path, offset=offset, limit=limit)


def write_file(path, content, **more):
    return _call("write_file", more, path=path, content=content)


def search_files(pattern, target="content", path=".", file_glob=None, limit=50, offset=0,
                 output_mode="content", context=0, **more):
    return _call("search_files", more, pattern=pattern, target=target, path=path, file_glob=file_glob,
                 limit=limit, offset=offset, output_mode=output_mode, context=context)


def patch(path=None, old_string=None, new_string=None, replace_all=False, mode="replace", patch=None, **more):
    return _call("patch", more, path=path, old_string=old_string, new_string=new_string,
                 replace_all=replace_all, mode=mode, patch=patch)


def terminal(command, timeout=None, workdir=None, **more):
    return _call("terminal", more, command=command, timeout=timeout, workdir=workdir)


def json_parse(text):
    """Parse JSON that may hold raw control characters."""
    return _json.loads(text, strict=False)


def shell_quote(s):
    """Make s one word of a shell command."""
    return _shlex.quote(str(s))


def retry(fn, max_attempts=3, delay=2):
    """Call fn until it raises nothing, waiting delay seconds and then twice as long each time."""
    for attempt in range(max_attempts - 1):
        try:
            return fn()
        except Exception:
            _time.sleep(delay * 2 ** attempt)
    return fn()


for _name in _off:
    del globals()[_name]
