"""Lets time pass over what deploys have left, for tests/faults/limits.test.ts.

Each host runs the agent's own daemon. The clock, Google, the network between the hosts and the job are simulated.
"""

import json
import math
import os
import random
import sys
import tempfile
from types import SimpleNamespace

from agent import google, layout, metadata
from agent.autorelease import daemon, first_boot, host, lock, peers, witness
from agent.failure import HostFailure
from agent.jobs import health

HOSTS, TICK, HOUR = 4, 120, 3600
# For the ticks, and for Google's word on a host.
SLACK = 8 * TICK
# As the docs give them, with the test's bootTimeoutSeconds and queue.expireSeconds.
BOOT, SPARE, LOST, ABANDONED, EXPIRE = 1200, 1800, 1800, HOUR, 24 * HOUR


class PoweredOff(BaseException):
    """Ends the turn of a host that has gone in the middle of it."""


class Slice:
    def __init__(self, left, granted_at, expires_at):
        self.__dict__.update(left)
        self.name, self.is_group = self.path.rpartition("/")[2], "/zones/" in self.path
        self.granted_at, self.expires_at = granted_at, expires_at
        self.ended_at = self.ending = self.reason = None
        self.hosts = []

    def end(self, now, ending):
        if self.ending is None:
            self.ended_at, self.ending = now, ending
        for one in self.hosts:
            one.is_on = False


class Job:
    """It runs on all hosts or only on the last, and ends, goes on for ever, or crashes at every start."""

    def __init__(self, rng, now):
        self.kind, self.is_on_all = rng.choice(["ends", "ends", "endless", "crashes"]), rng.random() < 0.7
        self.ends_at = {"ends": now + rng.uniform(300, 4 * HOUR), "endless": math.inf, "crashes": now}[self.kind]
        self.state, self.history, self.due_at = {"phase": "running", "since": now}, health.NO_CRASHES, now + 40
        self.halted_at = math.inf

    def advance(self, now):
        while self.kind == "crashes" and self.due_at <= min(now, self.halted_at):
            at = self.due_at
            if self.history["due"]:
                self.history, self.state = health.after_start(self.history), {"phase": "running", "since": at}
            else:
                self.history, self.state = health.after_crash(self.history, {}, 40), {"phase": "crashed", "since": at}
            self.due_at = at + (health.delay_of(self.history) or 40)
        if self.kind == "ends" and self.ends_at <= min(now, self.halted_at):
            self.state = {"phase": "finished", "since": self.ends_at}

    def halt(self, now):
        """It has lost a host, and waits for it."""
        self.advance(now)
        if self.halted_at == math.inf and self.state["phase"] != "finished":
            self.halted_at, self.state = now, {"phase": "waiting", "since": now}
            self.history = health.after_start(self.history)

    @property
    def works_until(self):
        return min(self.ends_at, self.halted_at)


class World:
    def __init__(self, history):
        self.__dict__.update(history)
        rng, self.began = random.Random(self.seed), self.now
        self.rules = history.get("rules")
        self.slices = [self.slice_of(left, rng) for left in history["slices"]]
        self.taken = [one for one in self.slices if one.isTaken]
        self.job = Job(rng, self.now) if self.reaches == "job" else None
        self.has_role = rng.random() > 0.15
        self.trouble = rng.choice([None, None, "preemption", "one host", "one host", "all hosts", "firewall"])
        self.victim = rng.choice(self.slices) if self.slices else None
        self.worker = rng.randrange(HOSTS)
        self.trouble_at = self.victim.granted_at + rng.uniform(2 * TICK, 3 * HOUR) if self.victim else math.inf
        self.has_struck, self.caller, self.faults = False, None, []

    def slice_of(self, left, rng):
        """A request is granted at any time, unless it has expired by then. A node is made within minutes."""
        wait = rng.choice([600, 3 * HOUR, 40 * HOUR]) if "/nodes/" not in left["path"] else 600
        granted_at = self.now + (rng.uniform(0, wait) if left["waits"] and not left["isTaken"] else 0)
        return Slice(left, granted_at, self.now + left.get("expireSeconds", math.inf))

    def run(self):
        until = max((one.granted_at for one in self.slices), default=0) + 9 * HOUR
        while self.now < until and any(one.ending is None for one in self.slices):
            self.advance(0)
            living = [one for part in self.slices for one in part.hosts if one.is_on and one.spec]
            for one in living:
                self.take_turn(one)
            coming = [at for one in self.slices for at in (one.granted_at, self.trouble_at) if at > self.now]
            self.now = self.now + TICK if living else min([*coming, until])
        self.advance(0)

    def take_turn(self, one):
        self.caller = one
        try:
            if one.is_on:
                one.keeper = one.keeper or daemon.Keeper(one.spec)
                one.keeper.take_turn(one.spec)
        except PoweredOff:
            pass

    def advance(self, seconds):
        self.now += seconds
        for one in self.slices:
            if not one.hosts and one.expires_at < min(one.granted_at, self.now):
                one.end(one.expires_at, "expired")
            if not one.hosts and not one.ending and one.granted_at <= self.now:
                one.hosts = [self.boot(one, worker) for worker in range(HOSTS)]
        if not self.has_struck and self.now >= self.trouble_at:
            self.strike()
        if self.job:
            self.job.advance(self.now)

    def boot(self, part, worker):
        """A host has the daemon that a deploy has set up, or else that of its start-up script, if it has one."""
        is_set_up = part.isTaken and self.rules and self.reaches in ("timer", "job")
        parts = self.taken if is_set_up else [part]
        addresses = [f"{one.path} {number}" for one in parts for number in range(HOSTS)]
        place = {"worker": parts.index(part) * HOSTS + worker, "addresses": addresses}
        if is_set_up:
            spec = {"rules": self.rules, "targets": self.targets, "token": "deployed", "host": place}
        else:
            limits = getattr(part, "limits", None)
            spec = limits and {**first_boot.spec_of(json.loads(limits), part.granted_at), "host": place}
        return SimpleNamespace(slice=part, worker=worker, spec=spec, keeper=None, is_on=True, heartbeat=None)

    def strike(self):
        self.has_struck, hosts = True, self.victim.hosts
        if self.trouble == "preemption" and hosts:
            self.victim.end(self.trouble_at, "preempted")
        for one in {"one host": hosts[self.worker : self.worker + 1], "all hosts": hosts}.get(self.trouble, []):
            one.is_on = False
        is_cut = self.trouble == "firewall" and self.victim.isTaken
        if self.job and (not all(one.is_on for one in self.job_hosts()) or (is_cut and self.job.is_on_all)):
            self.job.halt(self.trouble_at)

    def job_hosts(self):
        hosts = [one for part in self.taken for one in part.hosts]
        return hosts if self.job.is_on_all else hosts[-1:]

    # What the daemons call.

    def sleep(self, seconds):
        self.advance(seconds)
        if not self.caller.is_on:
            raise PoweredOff

    def ask_each(self, addresses, _token, question, _seconds):
        answers, silent = {}, {}
        for worker, address in addresses.items():
            path, number = address.split()
            one = next(part for part in self.slices if part.path == path).hosts[int(number)]
            is_cut = self.has_struck and self.trouble == "firewall" and self.victim in (one.slice, self.caller.slice)
            if not one.is_on or (is_cut and one is not self.caller):
                silent[worker] = "no answer"
            else:
                answers[worker] = self.answer(one, question)
        return answers, silent

    def answer(self, one, question):
        if question == "power-off":
            one.is_on = False
            if not any(other.is_on for other in one.slice.hosts):
                one.slice.end(self.now, "powered off")
        if question != "look":
            return True
        states, trouble = {}, None
        if self.job and any(one is other for other in self.job_hosts()):
            states = {"job": health.judge(self.job.state, self.job.history, None, self.now)}
            trouble = host.trouble_of({"state": states["job"], "since": self.job.state["since"]}, self.job.history)
        return {
            "services": states,
            "runs": {name: name for name in states},
            "stuck": ["job"] if trouble else [],
            "looping": ["job"] if trouble == "looping" else [],
            "onTrial": trouble == "on trial",
            "hadJobs": bool(states),
            **dict.fromkeys(["chipsHeld", "inUse", "hasLogin"], False),
            "deployed": self.reaches == "job" and one.slice.isTaken,
            "stopSeconds": 30,
        }

    def metadata(self, method, path, body=None):
        if method == "PUT":
            self.caller.heartbeat = json.loads(body)
        return 200, ",".join(f"host-{worker}" for worker in range(HOSTS))

    def google(self, method, url, role, body=None):
        if not self.has_role:
            raise HostFailure(google.NO_ROLE, f"it needs {role}")
        if role == google.LOG_ROLE:
            self.caller.slice.reason = body["entries"][0]["jsonPayload"].get("reason")
            return {}
        path = url[url.index("projects/") :].partition("?")[0].partition(":")[0]
        if "/instances/" in path:
            return self.attributes(self.caller.slice.hosts[int(path.split("/")[-2][-1])])
        same = [part for part in self.slices if part.path in (path, path.replace("/nodes/", "/queuedResources/"))]
        if not same or same[0].ending not in (None, "preempted"):
            return {}
        return self.about(same[0], method, path, body)

    def about(self, part, method, path, body):
        if method == "DELETE":
            if path == part.path:
                part.end(self.now, self.caller.slice.reason)
            return {}
        if method == "POST":
            return {"guestAttributes": [self.attributes(part.hosts[int(body["workerIds"][0])])]}
        if part.is_group:
            return {"status": {"appliedAcceleratorTopologies": [{"state": "FAILED" if part.ending else "ACTIVE"}]}}
        if "/nodes/" in path:
            return {"state": "PREEMPTED" if part.ending else "READY", "labels": part.labels}
        return {"state": {"state": "SUSPENDED" if part.ending else "ACTIVE"}}

    def attributes(self, one):
        return {"queryValue": {"items": [{"value": json.dumps(one.heartbeat)}] if one.heartbeat else []}}

    # What the docs promise.

    def age_limit(self, part):
        return part.granted_at + (self.rules or {}).get("afterSeconds", math.inf)

    def limit_of(self, part):
        """When its bill must end by `autoRelease`."""
        if not self.rules:
            return math.inf
        is_set_up = part.isTaken and self.reaches in ("timer", "job")
        idle = self.rules.get("idleSeconds", math.inf)
        if not is_set_up:
            idle = max(idle, BOOT)
        if self.rules["whenDone"]:
            idle = min(idle, 0 if self.job and is_set_up else ABANDONED)
        job = self.job if is_set_up else None
        # Seven crashes take a quarter of an hour.
        quiet = part.granted_at if not job else job.ends_at + (900 if job.kind == "crashes" else 0)
        limit, is_hit = quiet + idle, self.victim is part or (is_set_up and self.victim.isTaken)
        # A slice that nobody has had goes by the hosts that answer.
        if part.isTaken and self.trouble and is_hit and self.trouble_at < limit + SLACK:
            is_judged = self.trouble == "preemption" or (self.trouble != "firewall" and idle < math.inf)
            stopped = max(self.trouble_at, job.works_until if job else 0)
            # Google's word on a host takes ten minutes.
            limit = stopped + LOST + 600 if is_judged else math.inf
            if job and job.kind == "crashes" and job.halted_at == math.inf and is_judged:
                limit += 900
        return min(limit, self.age_limit(part))

    def judge(self):
        is_excused, kept = False, {}
        for part in (part for part in self.slices if part.hosts):
            limit, end = self.limit_of(part), part.ended_at or self.now
            is_spare_late = not part.isTaken and end > part.granted_at + SPARE + SLACK
            is_too_late = part.is_group and part.granted_at > self.began + EXPIRE
            may_be_kept = (
                self.mayWait and not is_too_late and kept.setdefault(part.claim, part) is part
                if is_spare_late
                else True
            )
            has_no_host = self.victim is part and self.trouble == "all hosts"
            has_no_way = not self.has_role and (part.isTaken or not part.is_group)
            if end > limit + SLACK or not may_be_kept:
                if (has_no_host or has_no_way) and part.ending in (None, "preempted"):
                    is_excused |= part.ending is None
                else:
                    self.faults.append(f"{part.path} billed until {end - self.began:.0f} s ({part.ending})")
            if part.isTaken and part.ending not in (None, "preempted"):
                is_at_work = self.job and end < self.job.works_until
                if not self.rules or (is_at_work and end < min(map(self.age_limit, self.taken)) - 2 * TICK):
                    self.faults.append(f"{part.path} was taken at {end - self.began:.0f} s ({part.ending})")
        billing = [part for part in self.slices if part.hosts and not part.ending]
        return {
            **{"id": self.id, "now": self.now, "faults": self.faults, "isExcused": is_excused},
            "endings": [part.ending for part in self.slices if part.ending],
            "billing": [{"path": part.path, "heartbeat": part.hosts[0].heartbeat} for part in billing],
            "story": {
                **{"rules": self.rules, "reaches": self.reaches, "hasRole": self.has_role, "trouble": self.trouble},
                **{"troubleAt": min(self.trouble_at - self.began, 1e9), "worker": self.worker},
                "job": self.job and [self.job.kind, self.job.is_on_all, min(self.job.ends_at - self.began, 1e9)],
                "slices": [f"{part.path} {part.isTaken} {part.granted_at - self.began:.0f}" for part in self.slices],
            },
        }


def play(history):
    world = World(history)
    clock = SimpleNamespace(time=lambda: world.now, monotonic=lambda: world.now, sleep=world.sleep)
    daemon.time = witness.time = host.time = clock
    peers.ask_each, metadata.call, google.call = world.ask_each, world.metadata, world.google
    world.run()
    return world.judge()


def fail_on_bugs(_keeper, text):
    """The daemon only prints what goes wrong in a turn."""
    error = sys.exc_info()[1]
    if error and not isinstance(error, HostFailure):
        raise RuntimeError(text) from error


if __name__ == "__main__":
    daemon.Keeper.say = fail_on_bugs
    with tempfile.TemporaryDirectory() as os.environ["PULUMI_TPU_ROOT"]:
        layout.write(lock.path(), "")
        json.dump([play(history) for history in json.load(sys.stdin)], sys.stdout)
