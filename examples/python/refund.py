"""One refund that is allowed, one that is denied, and one that a person edits and approves."""

import os
import uuid

from holdpoint import Gate, HoldpointError

agent = Gate(os.environ["HOLDPOINT_URL"], os.environ["HOLDPOINT_TOKEN"])
dana = Gate(os.environ["HOLDPOINT_URL"], os.environ["APPROVER_TOKEN"])
ticket = uuid.uuid4()


def refund(input):
    print("Refunded", input["amount"])


def plan(order):
    return agent.prepare("refund.issue", order, user="sam", key=f"{ticket}-{order['orderId']}")


small = {"orderId": "P-1", "amount": 20}
agent.execute(plan(small)["actionId"], refund, small)

print("900 is", plan({"orderId": "P-2", "amount": 900})["status"])

asked = plan({"orderId": "P-3", "amount": 200})
print("200 is", asked["status"])

# Each step from here needs only the id, and can happen in another process, days later.
action_id = asked["actionId"]
dana.vote(action_id, "approved", input={"orderId": "P-3", "amount": 150})
print("Now it is", agent.wait(action_id)["status"])
agent.execute(action_id, refund)

try:
    agent.execute(action_id, refund)
except HoldpointError as error:
    print("A second try meets", error.code)

print("The last receipt is", agent.call(f"/v1/actions/{action_id}/receipts")["items"][-1]["type"])
