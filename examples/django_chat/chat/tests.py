from django.test import SimpleTestCase

from astromesh_adk import ConnectionLostError
from astromesh_adk.testing import fake_agents


class ChatTests(SimpleTestCase):
    def test_questions_share_the_pages_conversation(self):
        self.client.get("/")
        with fake_agents({"clock": "Noon."}) as fake:
            for question in ("Time?", "And now?"):
                self.assertContains(self.client.get("/stream", {"q": question}), '"answer":"Noon."')
        self.assertEqual([call.query for call in fake.calls], ["Time?", "And now?"])
        self.assertEqual(fake.calls[0].session_id, fake.calls[1].session_id)

    async def test_a_failure_tells_the_browser_nothing(self):
        with fake_agents({"clock": ConnectionLostError("private")}), self.assertLogs() as logs:
            response = await self.async_client.get("/stream-async", {"q": "Time?"})
            body = b"".join([piece async for piece in response.streaming_content])
        self.assertIn(b"event: error", body)
        self.assertNotIn(b"private", body)
        self.assertIn("private", logs.output[0])
