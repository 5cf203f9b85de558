"""An SFTP subsystem that passes requests on to a real server, and misbehaves as it is told.

Usage: sftp_filter.py FOLDER COMMAND... The rules are in FOLDER/rules; sftp_faults.h lists them.
"""

import contextlib
import fnmatch
import os
import signal
import struct
import subprocess
import sys
import time

KINDS = {
    1: "init",
    3: "open",
    4: "close",
    5: "read",
    6: "write",
    7: "stat",
    9: "setstat",
    10: "setstat",
    11: "opendir",
    12: "readdir",
    13: "remove",
    14: "mkdir",
    17: "stat",
    18: "rename",
}
EXTENSIONS = {b"posix-rename@openssh.com": "rename", b"fsync@openssh.com": "fsync"}
STATUS, HANDLE, DATA, NAME, ATTRS, EXTENDED = 101, 102, 103, 104, 105, 200
EOF = 1
NO_SUCH_FILE, DENIED, FAILURE, UNSUPPORTED = 2, 3, 4, 8


def string(data):
    return struct.pack(">I", len(data)) + data


def split_string(data):
    end = 4 + int.from_bytes(data[:4], "big")
    return data[4:end], data[end:]


def receive(stream):
    head = stream.read(4)
    if len(head) < 4:
        sys.exit(0)
    return stream.read(int.from_bytes(head, "big"))


def send(stream, packet):
    stream.write(string(packet))
    stream.flush()


class Request:
    def __init__(self, packet, handles):
        self.packet = packet
        self.id = packet[1:5]
        self.kind = KINDS.get(packet[0], "other")
        self.extension = b""
        rest = packet[5:]
        if packet[0] == EXTENDED:
            self.extension, rest = split_string(rest)
            self.kind = EXTENSIONS.get(self.extension, "other")
        self.subject, rest = split_string(rest)
        self.paths = [handles.get(self.subject, self.subject)]
        self.reads = self.kind == "open" and rest[3] == 1
        if self.kind == "rename":
            self.paths.append(split_string(rest)[0])

    def names(self, glob):
        return any(fnmatch.fnmatchcase(os.path.basename(p), glob.encode()) for p in self.paths)

    def refusal(self, status):
        return bytes([STATUS]) + self.id + struct.pack(">I", status) + string(b"as told") * 2


class Filter:
    def __init__(self, folder, command):
        self.folder = folder
        with open(f"{folder}/rules") as lines:
            self.rules = [line.split() for line in lines if line.strip()]
        self.log = open(f"{folder}/requests", "a", buffering=1)
        self.channels = open(f"{folder}/channels", "a", buffering=1)
        self.kinds = set()
        self.server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.handles = {}
        self.shared = 0
        self.reading = set()
        self.seen = {}
        os.makedirs(f"{folder}/open", exist_ok=True)

    def told(self, action):
        return [rule[1:] for rule in self.rules if rule[0] == action]

    def ask(self, request):
        send(self.server.stdin, request.packet)
        return receive(self.server.stdout)

    def strikes(self, action, request):
        """Whether this is the request that the rule counts up to. That happens only once."""
        for kind, count, *glob in self.told(action):
            if kind == request.kind and request.names(glob[0] if glob else "*"):
                self.seen[action] = self.seen.get(action, 0) + 1
                if self.seen[action] == int(count) and not os.path.exists(f"{self.folder}/struck"):
                    open(f"{self.folder}/struck", "w").close()
                    return True
        return False

    def break_connection(self, request):
        session = os.getppid()
        if self.strikes("stall", request):
            sys.stdin.buffer.read()
        elif self.strikes("cut-before", request) or [request.kind] in self.told("hang-up"):
            os.kill(session, signal.SIGKILL)
        elif self.strikes("cut-after", request):
            self.ask(request)
            os.kill(session, signal.SIGKILL)
        elif self.strikes("cut-late", request):
            os.kill(session, signal.SIGKILL)
            time.sleep(0.1)
            self.ask(request)
        elif not self.strikes("end", request):
            return
        sys.exit(0)

    def hang_up_on_second_channel(self):
        session = os.getppid()
        try:
            os.mkdir(f"{self.folder}/session-{session}")
        except FileExistsError:
            os.kill(session, signal.SIGKILL)
            sys.exit(0)

    def refuse(self, request):
        for kind, status, glob in self.told("refuse"):
            if kind == request.kind and request.names(glob):
                return request.refusal(int(status))
        if self.strikes("fail", request):
            return request.refusal(FAILURE)
        if [request.extension.decode()] in self.told("hide"):
            return request.refusal(UNSUPPORTED)
        for status, glob in self.told("copy"):
            if request.kind == "rename" and request.names(glob):
                os.link(*request.paths)
                return request.refusal(int(status))
        for limit, *status in self.told("handles"):
            if request.kind in ("open", "opendir") and len(self.handles) >= int(limit):
                return request.refusal(int(status[0]) if status else FAILURE)
        for (limit,) in self.told("account"):
            if request.kind == "open" and len(os.listdir(f"{self.folder}/open")) >= int(limit):
                return request.refusal(DENIED)
        return None

    def hide_extensions(self, reply):
        kept, rest = reply[:5], reply[5:]
        while rest:
            name, rest = split_string(rest)
            version, rest = split_string(rest)
            if [name.decode()] not in self.told("hide"):
                kept += string(name) + string(version)
        return kept

    def add_names(self, reply):
        plain_file = struct.pack(">IQI", 5, 1, 0o100644)
        names = [string(name.encode()) + string(b"") + plain_file for (name,) in self.told("list")]
        count = int.from_bytes(reply[5:9], "big") + len(names)
        return reply[:5] + struct.pack(">I", count) + b"".join(names) + reply[9:]

    def share_count(self):
        """Keeps a file in FOLDER/open for each handle, where the other channels can count them."""
        for index in range(self.shared, len(self.handles)):
            open(f"{self.folder}/open/{os.getpid()}-{index}", "w").close()
        for index in range(len(self.handles), self.shared):
            os.unlink(f"{self.folder}/open/{os.getpid()}-{index}")
        self.shared = len(self.handles)

    def alter(self, data, where):
        """OpenSSH's attributes at the start of `data` as told, and what follows them."""
        _, size, user, group, mode, read, written = struct.unpack(">IQIIIII", data[:32])
        for (told,) in self.told("size") if mode >> 12 == 8 else []:
            size = int(told)
        for place, seconds in self.told("skew"):
            written += int(seconds) * (place == where or (place == "files" and mode >> 12 == 8))
        if [where] in self.told("no-times"):
            return struct.pack(">IQI", 5, size, mode), data[32:]
        return struct.pack(">IQIII", 13, size, mode, read, written), data[32:]

    def alter_names(self, reply):
        kept, rest = [], reply[9:]
        while rest:
            name, rest = split_string(rest)
            attributes, rest = self.alter(split_string(rest)[1], "readdir")
            if not (name.startswith(b".") and self.told("hide-dots")):
                kept.append(string(name) + string(b"") + attributes)
        return reply[:5] + struct.pack(">I", len(kept)) + b"".join(kept)

    def as_staging(self, request, reply):
        if any(self.told(rule) for rule in ("size", "skew", "no-times", "hide-dots")):
            if reply[0] == ATTRS:
                return reply[:5] + self.alter(reply[5:], "stat")[0]
            if reply[0] == NAME and request.kind == "readdir":
                return self.alter_names(reply)
        if request.reads and reply[0] == HANDLE:
            self.reading.add(request.paths[0])
        if [request.kind] in self.told("mailbox") and request.paths[0] in self.reading:
            self.reading.remove(request.paths[0])
            with contextlib.suppress(FileNotFoundError):
                os.unlink(request.paths[0])
        for names in self.told("prefixes") if request.kind == "remove" else []:
            folder = os.path.dirname(request.paths[0])
            while os.fsdecode(os.path.basename(folder)) in names and not os.listdir(folder):
                os.rmdir(folder)
                folder = os.path.dirname(folder)
        for pause, glob in self.told("drip"):
            dripping = not os.path.exists(f"{self.folder}/dripped")
            if dripping and reply[0] == DATA and request.names(glob):
                time.sleep(int(pause) / 1000)
                return reply[:5] + string(reply[9:10])
        for (status,) in self.told("past-end"):
            if request.kind == "read" and reply[:9] == request.refusal(EOF)[:9]:
                return request.refusal(int(status))
        return reply

    def await_receiver(self, request):
        for kind, glob in self.told("taken"):
            while kind == request.kind and request.names(glob) and os.path.exists(request.paths[0]):
                time.sleep(0.01)

    def answer(self, request):
        self.log.write(f"{request.kind}\n")
        if request.kind not in self.kinds:
            self.kinds.add(request.kind)
            self.channels.write(f"{request.kind}\n")
        for (pause,) in self.told("slow") if request.kind not in ("read", "write") else []:
            time.sleep(int(pause) / 1000)
        if self.strikes("meanwhile", request):
            subprocess.run(["sh", "meanwhile"], cwd=self.folder, stdin=subprocess.DEVNULL)
        self.await_receiver(request)
        self.break_connection(request)
        reply = self.refuse(request) or self.as_staging(request, self.ask(request))
        if self.told("vague") and reply[:9] == request.refusal(NO_SUCH_FILE)[:9]:
            return request.refusal(FAILURE)
        if request.extension == b"statvfs@openssh.com" and reply[0] != STATUS:
            return reply[:69] + struct.pack(">Q", not self.told("mounted")) + reply[77:]
        if request.kind == "init":
            return self.hide_extensions(reply)
        if request.kind == "readdir" and reply[0] == NAME:
            return self.add_names(reply)
        if reply[0] == HANDLE:
            self.handles[split_string(reply[5:])[0]] = request.subject
        elif request.kind == "close":
            self.handles.pop(request.subject, None)
        if self.told("account"):
            self.share_count()
        return reply

    def run(self):
        if self.told("one-channel"):
            self.hang_up_on_second_channel()
        while True:
            send(sys.stdout.buffer, self.answer(Request(receive(sys.stdin.buffer), self.handles)))


Filter(sys.argv[1], sys.argv[2:]).run()
