"""Headless Chromium, driven through its debugging pipe, so that no port is opened."""

import fcntl
import json
import os
import shutil

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")


class Browser:
    def __init__(self, case):
        if not PROGRAM:
            case.skipTest("it needs chromium")
        theirs, self.commands = os.pipe()
        answers, their_answers = os.pipe()
        self.answers = os.fdopen(answers, "rb")
        case.addCleanup(self.answers.close)

        def place_pipes():
            ends = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (theirs, their_answers)]
            os.dup2(ends[0], 3)
            os.dup2(ends[1], 4)

        log = open(case.folder / "chromium.log", "wb")
        case.addCleanup(log.close)
        self.process = case.start(
            PROGRAM, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
            "--disable-background-networking", "--disable-component-update", "--disable-sync",
            "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
            "--window-size=1200,800",
            f"--user-data-dir={case.folder / 'chromium'}", *["--no-sandbox"] * (os.geteuid() == 0),
            preexec_fn=place_pipes, close_fds=False, stdout=log, stderr=log)
        os.close(theirs)
        os.close(their_answers)
        case.addCleanup(self.close)
        self.calls, self.session, self.errors = 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")
        self.call("Page.enable")

    def close(self):
        os.close(self.commands)
        self.process.wait(timeout=60)

    def receive(self):
        text = b"".join(iter(lambda: self.answers.read(1).strip(b"\0"), b""))
        message = json.loads(text)
        if message.get("method") == "Runtime.exceptionThrown":
            self.errors.append(message["params"])
        return message

    def send(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")

    def call(self, method, **params):
        self.send(method, **params)
        while (message := self.receive()).get("id") != self.calls:
            pass
        return message["result"]

    def open(self, path):
        self.call("Page.navigate", url=path.as_uri())
        self.value("new Promise(done => document.readyState === 'complete' ? done() :"
                   " addEventListener('load', () => done()))")

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        if "exceptionDetails" in answer:
            raise AssertionError(f"{expression}: {answer['result']}")
        return answer["result"].get("value")

    def click(self, x, y):
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def type(self, text):
        self.call("Input.insertText", text=text)
