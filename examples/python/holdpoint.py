"""A client for Holdpoint's HTTP API that needs only the standard library."""

import http.client
import json
import time
import urllib.error
import urllib.request
import uuid
import warnings


class HoldpointError(Exception):
    """A refusal by the gate, with its stable `code`."""

    def __init__(self, code, detail):
        super().__init__(f"{code}: {detail}")
        self.code = code


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token along."""

    def redirect_request(self, *_):
        return None


class Gate:
    def __init__(self, url, token, timeout=10):
        self.url, self.token, self.timeout = url.rstrip("/"), token.strip(), timeout
        self._opener = urllib.request.build_opener(_NoRedirects)

    def prepare(self, tool, input, user, key):
        """Plans an action. The same key and request give the same action."""
        return self.call("/v1/actions", {"tool": tool, "input": input, "user": user, "idempotencyKey": key})

    def vote(self, action_id, decision, **more):
        return self.call(f"/v1/actions/{action_id}/approval", {"decision": decision, **more})

    def wait(self, action_id):
        """Gives the action once it is no longer pending."""
        while True:
            action = self.call(f"/v1/actions/{action_id}?waitMs=30000", wait=30)
            if action["status"] != "pending_approval":
                return action

    def execute(self, action_id, tool, input=None):
        """Runs `tool` at most once, on the input that the gate hands back. Give `input` if nobody was asked."""
        attempt = {"attemptId": str(uuid.uuid4())}
        supplied = {} if input is None else {"input": input}
        go = self.call("/v1/executions", {"actionId": action_id, **attempt, **supplied})
        try:
            result = tool(go["input"])
        except Exception:
            self._report(action_id, attempt, "failed")
            raise
        self._report(action_id, attempt, "succeeded")
        return result

    def _report(self, action_id, attempt, status):
        try:
            self.call(f"/v1/actions/{action_id}/outcome", {**attempt, "status": status})
        except HoldpointError as error:
            # The tool has run, and an exception here would invite the caller to run it again.
            warnings.warn(f"{action_id} {status}, but the gate has not recorded it: {error}")

    def call(self, path, body=None, wait=0):
        """GET, or POST if there is a body. A retry keeps the call's id, and so takes effect once."""
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/json",
            "Holdpoint-Call-Id": str(uuid.uuid4()),
        }
        data = None if body is None else json.dumps(body, allow_nan=False).encode()
        request = urllib.request.Request(self.url + path, data, headers)
        deadline = time.monotonic() + self.timeout + wait
        while True:
            try:
                status, answer = self._send(request, self.timeout + wait)
            except (OSError, ValueError, http.client.HTTPException) as error:
                status, answer = 503, {"code": "unavailable", "detail": f"Cannot reach the gate: {error}"}
            # A denied action has the status 403, and is an answer all the same.
            if status < 300 or answer.get("status") == "denied":
                return answer
            if status not in (429, 503) or time.monotonic() >= deadline:
                raise HoldpointError(answer.get("code", "unavailable"), answer.get("detail", f"HTTP {status}"))
            time.sleep(0.25)

    def _send(self, request, timeout):
        try:
            response = self._opener.open(request, timeout=timeout)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.getcode(), json.load(response)
