"""The shop's own tests need no node and no key: the agent runs here, on a scripted model."""

import io
import json
import re
import tempfile
from unittest import mock

from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import TransactionTestCase

from astromesh_adk.testing import fake_agents, scripted_model
from shop.agents import support
from shop.models import Order, Turn


def script(messages):
    """The model looks up an order that it is asked about, and obeys a query's own `/call` line."""
    query = [message for message in messages if message["role"] == "user"][-1]["content"]
    return re.sub(r"Where is order (\d+)\?", r'/call find_order {"number": \1}', query)


# Not a TestCase, because a batch runs its tools on other threads.
class ShopTests(TransactionTestCase):
    def setUp(self):
        self.model = self.enterContext(scripted_model(script))
        config = {"endpoint": self.model.url}
        self.enterContext(mock.patch.multiple(support, model="vllm/scripted", model_config=config))
        for number, name in enumerate(["grace", "ada"]):
            user = User.objects.create(username=name)
            fields = {"item": f"{name}'s pot", "total": 38, "delivery": "2027-01-07"}
            Order.objects.create(user=user, number=number, status="SHIPPED", **fields)
        self.client.force_login(user)

    def post(self, role, part):
        body = {"id": self.id(), "message": {"role": role, "parts": [part]}}
        response = self.client.post("/chat/", json.dumps(body), "application/json")
        b"".join(response.streaming_content)
        return Turn.objects.last()

    def ask(self, text):
        return self.post("user", {"type": "text", "text": text})

    def approve(self, turn):
        approval = {"id": turn.pending["id"], "approved": True}
        part = {"type": "tool-refund", "state": "approval-responded", "approval": approval}
        return self.post("assistant", part)

    def refunded(self):
        return list(Order.objects.filter(status="REFUNDED").values_list("number", flat=True))

    def test_a_customer_sees_only_their_own_orders(self):
        self.assertIn("ada's pot", self.ask('/call find_order {"number": 1}').answer)
        self.assertIn("no order 0", self.ask('/call find_order {"number": 0}').answer)

    def test_a_card_number_does_not_reach_the_model(self):
        self.ask("My card is 4111 1111 1111 1111")
        self.assertNotIn("4111", json.dumps(self.model.requests))

    def test_each_update_is_written_once_and_as_its_customer(self):
        checkpoint = f"{self.enterContext(tempfile.TemporaryDirectory())}/updates.sqlite3"
        for _ in range(2):
            call_command("order_updates", checkpoint=checkpoint, stdout=(out := io.StringIO()))
            self.assertRegex(out.getvalue(), r"0: .*grace.*\n1: .*ada")
            self.assertEqual(len(self.model.requests), 4)

    def test_a_refund_waits_for_approval(self):
        turn = self.ask('/call refund {"number": 1}')
        self.assertEqual(self.refunded(), [])
        self.approve(turn)
        self.assertEqual(self.refunded(), [1])

    def test_a_refund_is_in_the_history_even_if_no_reply_follows(self):
        turn = self.ask('/call refund {"number": 1}')
        with fake_agents({"support": ConnectionError()}), self.assertLogs():
            self.assertIs(self.approve(turn).approved, True)
        self.assertEqual(self.refunded(), [1])

    def test_approval_does_not_reach_another_customers_order(self):
        self.assertIn("no order 0", self.approve(self.ask('/call refund {"number": 0}')).answer)
        self.assertEqual(self.refunded(), [])
