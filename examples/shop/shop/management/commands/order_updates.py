import datetime

from django.core.management.base import BaseCommand, CommandError

from astromesh_adk import ADKError
from shop.agents import support
from shop.models import Order


class Command(BaseCommand):
    help = "Writes an update on each open order. Run again on the same day, it resumes."

    def add_arguments(self, parser):
        parser.add_argument("--checkpoint", default=f"updates-{datetime.date.today()}.sqlite3")

    def handle(self, checkpoint, **options):
        orders = Order.objects.filter(status__in=["PREPARING", "SHIPPED"]).order_by("number")
        items = [
            {"id": number, "query": f"Where is order {number}?", "context": {"user": user}}
            for number, user in orders.values_list("number", "user")
        ]
        outcomes = support.run_many_sync(items, checkpoint=checkpoint, max_tokens=1_000_000)
        for item, outcome in zip(items, outcomes, strict=True):
            if isinstance(outcome, ADKError):
                self.stderr.write(f"{item['id']} failed: {outcome}")
            else:
                self.stdout.write(f"{item['id']}: {outcome.answer!r}")
        if any(isinstance(outcome, ADKError) for outcome in outcomes):
            raise CommandError("Some orders got no update.")
