"""The shop's own tests need no node and no key: the agent runs here, on a scripted model."""

import json
from unittest import mock

from django.contrib.auth.models import User
from django.test import TestCase

from astromesh_adk.testing import fake_agents, scripted_model
from shop.agents import support
from shop.models import Order, Turn


class ChatTests(TestCase):
    def setUp(self):
        model = self.enterContext(scripted_model())
        config = {"endpoint": model.url}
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
