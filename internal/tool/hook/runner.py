"""Hosts a profile's plugins and handler.py hooks. child.go is the other end of its two pipes."""
import sys

sys.path[:] = [entry for entry in sys.path if entry]  # not the current folder: tools write there

import contextvars
import importlib.util
import json
import os
import queue
import signal
import threading
import types

# What plugins and their children print goes to the log, and none of them reads our input.
requests, replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
sys.stdout = sys.stderr

hooks, tools, commands, handlers, results = {}, {}, {}, {}, {}
writing, importing = threading.Lock(), threading.RLock()
serving = contextvars.ContextVar("serving", default=None)
loop = None


def send(**reply):
    line = json.dumps(reply, default=str, allow_nan=False).encode()
    with writing:
        replies.write(line + b"\n")
        replies.flush()


def explain(error):
    import traceback

    traceback.print_exception(type(error), error, error.__traceback__)
    return "%s: %s" % (type(error).__name__, error)


def settle(value):
    """Awaits value if need be, always on one loop, which plugins may keep connections on."""
    global loop
    if not isinstance(value, types.CoroutineType):
        return value
    import asyncio

    with importing:
        if loop is None:
            loop = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, daemon=True).start()
    return asyncio.run_coroutine_threadsafe(value, loop).result()


def invoke(function, *args, **offered):
    """Calls function with the keywords that it takes, and None for those that we lack."""
    import inspect

    parameters = list(inspect.signature(function).parameters.values())
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
    given = dict(offered) if takes_all else {}
    for p in parameters[len(args):]:
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) and (p.name in offered or p.default is p.empty):
            given[p.name] = offered.get(p.name)
    for p in parameters[: len(args)]:
        given.pop(p.name, None)
    return settle(function(*args, **given))


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def provide(name, **members):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(members, __path__=[])


def hermes_home():
    import pathlib

    return pathlib.Path(os.environ["HERMES_HOME"])


def import_file(name, path):
    spec = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


class Context:
    """What register(ctx) is given."""

    def __init__(self, plugin, setup):
        self.profile_name, self._events = setup["profile"], setup["events"]
        self.manifest = types.SimpleNamespace(name=plugin["name"], path=plugin["dir"])
        self._hooks, self._tools, self._commands = [], {}, {}
        self._offer = dict(name=plugin["name"], hooks=[], tools=[], commands=[], unmet=[])

    def register_hook(self, hook_name, callback):
        if hook_name not in self._events:
            return self._offer["unmet"].append("the event %s" % hook_name)
        self._hooks.append((hook_name, callback))
        self._offer["hooks"].append(hook_name)

    def register_tool(self, name, toolset, schema, handler, check_fn=None, requires_env=None, is_async=False, description="", *_, **__):
        if name in tools or name in self._tools:
            return self._offer["unmet"].append("the tool %s, whose name is taken" % name)
        if check_fn and not check_fn():
            return self._offer["unmet"].append("the tool %s, whose check_fn says no" % name)
        schema = schema.get("function", schema)
        self._tools[name] = handler
        self._offer["tools"].append(dict(
            name=str(name), toolset=str(toolset or ""), description=str(schema.get("description") or description),
            parameters=schema.get("parameters") or {"type": "object", "properties": {}}))

    def register_command(self, name, handler, description="", args_hint="", **_):
        name = name.strip().lstrip("/").lower().replace(" ", "-").replace("_", "-")
        if not name or name in commands or name in self._commands:
            return self._offer["unmet"].append("the command /%s, whose name is taken" % name)
        self._commands[name] = handler
        self._offer["commands"].append(dict(name=name, help=str(description), args=str(args_hint)))

    def dispatch_tool(self, tool_name, args, **_):
        waiting = results.get(serving.get())
        if waiting is None:
            return json.dumps({"error": "dispatch_tool works only inside a plugin's tool or command"})
        with waiting.turn:
            send(id=serving.get(), tool=tool_name, value=args)
            return waiting.get()

    def inject_message(self, *_, **__):
        print("%s: inject_message has no effect here" % self.manifest.name)
        return False

    def __getattr__(self, name):
        if not name.startswith("register_"):
            raise AttributeError("ctx.%s is not provided here" % name)
        return lambda *_, **__: self._offer["unmet"].append(name)


def load_plugin(plugin, setup):
    ctx = Context(plugin, setup)
    try:
        name = "hermes_plugins." + os.path.basename(plugin["dir"]).replace("-", "_").replace(".", "_")
        module = import_file(name, os.path.join(plugin["dir"], "__init__.py"))
        settle(module.register(ctx))
        json.dumps(ctx._offer, default=str, allow_nan=False)
    except BaseException as error:
        return dict(name=plugin["name"], error=explain(error))
    for event, callback in ctx._hooks:
        hooks.setdefault(event, []).append((plugin["name"], callback))
    tools.update(ctx._tools)
    commands.update(ctx._commands)
    return ctx._offer


def load(request):
    provide("hermes_plugins")
    if importlib.util.find_spec("hermes_constants") is None:  # or else the Python Hermes is installed here
        provide("hermes_constants", get_hermes_home=hermes_home, display_hermes_home=lambda: str(hermes_home()))
        provide("tools")
        provide("tools.registry",
                tool_error=lambda message, **more: as_text(dict(error=str(message), **more)),
                tool_result=lambda data=None, **fields: as_text(fields if data is None else data))
    return [load_plugin(plugin, request["payload"]) for plugin in request["payload"]["plugins"] or []]


class Platform(str):
    value = property(str)


def hook(request):
    payload, answers = request["payload"], []
    if "event" in payload:
        source = payload["event"].pop("source")
        source["platform"] = Platform(source["platform"])
        payload["event"] = types.SimpleNamespace(source=types.SimpleNamespace(**source), **payload["event"])
    for plugin, callback in hooks.get(request["name"], []):
        try:
            answers.append(dict(plugin=plugin, value=invoke(callback, **payload)))
        except BaseException as error:
            answers.append(dict(plugin=plugin, error=explain(error)))
    return answers


def observe(request):
    folder = request["dir"]
    with importing:
        if folder not in handlers:
            handlers[folder] = import_file("hermes_hook_%d" % len(handlers), os.path.join(folder, "handler.py")).handle
    settle(handlers[folder](request["name"], request["payload"]))


def tool(request):
    call = request["payload"]
    return as_text(invoke(tools[request["name"]], call["args"], task_id=call["task_id"], session_id=call["session_id"]))


def command(request):
    return as_text(invoke(commands[request["name"]], request["payload"]) or "")


def serve(request):
    serving.set(request["id"])
    results[request["id"]] = waiting = queue.Queue()
    waiting.turn = threading.Lock()
    try:
        send(id=request["id"], value=dict(load=load, hook=hook, observe=observe, tool=tool, command=command)[request["kind"]](request))
    except BaseException as error:
        send(id=request["id"], error=explain(error))
    finally:
        del results[request["id"]]


for line in requests:
    request = json.loads(line)
    if request["kind"] == "result":
        if request["id"] in results:
            results[request["id"]].put(request["payload"])
    elif request["kind"] == "load":  # only the main thread may set signal handlers
        serve(request)
    else:
        threading.Thread(target=serve, args=(request,), daemon=True).start()

# Hermes has gone. Exit handlers get three seconds, and no thread keeps us for longer.
last = threading.Timer(3, os.killpg, (0, signal.SIGKILL))
last.daemon = True
last.start()
