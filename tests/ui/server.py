"""Dagster's real web server and daemon on a project, driven through GraphQL as the UI drives them."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil

PATIENCE = 300
CURATE = [sys.executable, "-c", "from curation_assets.cli import main; main()"]
FINISHED = ("SUCCESS", "FAILURE", "CANCELED")

_NODES = """{ assetNodes { assetKey { path } isPartitioned staleStatus
    partitionKeys assetPartitionStatuses { ... on DefaultPartitionStatuses { failedPartitions } }
    assetChecksOrError { ... on AssetChecks { checks { name executionForLatestMaterialization { status evaluation {
        description metadataEntries { label ... on JsonMetadataEntry { jsonString } } } } } } } } }"""
_STALE = """query($keys: [AssetKeyInput!]) { assetNodes(assetKeys: $keys) {
    assetKey { path } partitionKeys staleStatusByPartition } }"""
_LATEST = """query($keys: [AssetKeyInput!]!) { assetsLatestInfo(assetKeys: $keys) {
    assetKey { path } latestRun { id status } latestMaterialization { runId } } }"""
_RUNS = """query($filter: RunsFilter) { runsOrError(filter: $filter) { ... on Runs { results {
    id status jobName tags { key value } } } } }"""
_LOG = """query($id: ID!) { logsForRun(runId: $id, limit: 1000) { ... on EventConnection { events {
    ... on MessageEvent { message } ... on ExecutionStepFailureEvent { error { message } } } } } }"""
_LAUNCHED = "{ __typename ... on LaunchRunSuccess { run { id } } ... on Error { message } }"


def environment():
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path[1:]])}


def until(condition):
    """The first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return value


def have_ended(processes):
    return not [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


@contextmanager
def serving(recipe):
    """`curate ui`, all of whose processes must end with it."""
    command = [*CURATE, "ui", "--port", "0", "--recipe", recipe]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            landing = next(word for word in process.stdout.readline().split() if word.startswith("http://127.0.0.1:"))
            yield Server(landing, process)
            family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode in (0, -signal.SIGKILL)
    until(lambda: have_ended(family))


class Server:
    def __init__(self, landing, process, location="curate"):
        self.landing, self.process = landing, process
        self.url = f"http://{urlsplit(landing).netloc}"
        self.repository = {"repositoryLocationName": location, "repositoryName": "__repository__"}

    def ask(self, query, **variables):
        body = json.dumps({"query": query, "variables": variables}).encode()
        request = urllib.request.Request(f"{self.url}/graphql", body, {"Content-Type": "application/json"})
        try:
            response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            answer = json.load(response)
        assert "errors" not in answer, answer["errors"]
        return next(iter(answer["data"].values()))

    def runs(self, job=None):
        """Newest first. With a job, those that its page lists."""
        tag = {"key": ".dagster/repository", "value": f"__repository__@{self.repository['repositoryLocationName']}"}
        return self.ask(_RUNS, filter={"pipelineName": job, "tags": [tag]} if job else {})["results"]

    def status(self, run):
        return self.ask(_RUNS, filter={"runIds": [run]})["results"][0]["status"]

    def end_of(self, run):
        until(lambda: self.status(run) in FINISHED)
        return self.status(run)

    def log(self, run):
        events = self.ask(_LOG, id=run)["events"]
        return "\n".join(event["message"] + event.get("error", {}).get("message", "") for event in events)

    def launch(self, *keys, job="__ASSET_JOB", partition=None):
        selector = self.repository | {"pipelineName": job}
        selector |= {"assetSelection": [{"path": key.split("/")} for key in keys]} if keys else {}
        tags = [{"key": "dagster/partition", "value": partition}] if partition else []
        parameters = {"selector": selector, "executionMetadata": {"tags": tags}}
        return self._launched(
            f"mutation($p: ExecutionParams!) {{ launchRun(executionParams: $p) {_LAUNCHED} }}", parameters
        )

    def re_execute(self, run, strategy):
        query = f"mutation($p: ReexecutionParams) {{ launchRunReexecution(reexecutionParams: $p) {_LAUNCHED} }}"
        return self._launched(query, {"parentRunId": run, "strategy": strategy})

    def _launched(self, query, parameters):
        answer = self.ask(query, p=parameters)
        assert answer["__typename"] == "LaunchRunSuccess", answer
        return answer["run"]["id"]

    def terminate(self, run):
        answer = self.ask("mutation($id: String!) { terminateRun(runId: $id) { __typename } }", id=run)
        assert answer["__typename"] == "TerminateRunSuccess"

    def backfill(self, keys, partitions=None):
        """It waits, and tells how the backfill ended."""
        parameters = {"assetSelection": [{"path": key.split("/")} for key in keys]}
        parameters |= {"partitionNames": partitions} if partitions else {"allPartitions": True}
        query = """mutation($p: LaunchBackfillParams!) { launchPartitionBackfill(backfillParams: $p) {
            ... on LaunchBackfillSuccess { backfillId } ... on Error { message } } }"""
        launched = self.ask(query, p=parameters)
        assert "backfillId" in launched, launched
        query = (
            "query($id: String!) { partitionBackfillOrError(backfillId: $id) { ... on PartitionBackfill { status } } }"
        )
        return until(lambda: (s := self.ask(query, id=launched["backfillId"])["status"]) != "REQUESTED" and s)

    def nodes(self):
        return {"/".join(node["assetKey"]["path"]): node for node in self.ask(_NODES)}

    def check(self, key, name):
        """Its status and message, or None while the UI says "Not evaluated"."""
        shown = checks_of(self.nodes()[key])[name]
        return shown and (shown["status"], (shown["evaluation"] or {}).get("description"))

    def shown(self):
        """Three sets of (asset, snapshot): unsynced or missing; flagged by `matches_recipe`; and failed."""
        nodes = {key: node for key, node in self.nodes().items() if "matches_recipe" in checks_of(node)}
        unsynced, flagged, failed = set(), set(), set()
        for node in self.ask(_STALE, keys=[node["assetKey"] for node in nodes.values() if node["isPartitioned"]]):
            statuses = zip(node["partitionKeys"], node["staleStatusByPartition"], strict=False)
            unsynced |= {("/".join(node["assetKey"]["path"]), name) for name, status in statuses if status != "FRESH"}
        for key, node in nodes.items():
            unsynced |= {(key, None)} if node["staleStatus"] != "FRESH" else set()
            failed |= {(key, snapshot) for snapshot in node["assetPartitionStatuses"].get("failedPartitions", ())}
            if (check := checks_of(node)["matches_recipe"]) and check["status"] == "FAILED":
                listed = [json.loads(entry["jsonString"]) for entry in check["evaluation"]["metadataEntries"]]
                flagged |= {(key, snapshot) for snapshot in (listed[0] if listed else [None])}
        whole = [node["assetKey"] for node in nodes.values() if not node["isPartitioned"]]
        for info in self.ask(_LATEST, keys=whole):
            run, made = info["latestRun"], info["latestMaterialization"]
            if run and run["status"] == "FAILURE" and (not made or made["runId"] != run["id"]):
                failed.add(("/".join(info["assetKey"]["path"]), None))
        return unsynced, flagged, failed


def checks_of(node):
    return {check["name"]: check["executionForLatestMaterialization"] for check in node["assetChecksOrError"]["checks"]}
