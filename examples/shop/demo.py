"""Starts the shop with a real node, a temporary database and no key. Ctrl-C stops it all."""

import argparse
import datetime
import os
import signal
import sys
import tempfile

import django
from django.core.management import call_command
from stand_in import script

from astromesh_adk.testing import local_node, scripted_model

PASSWORD = "oolong"
# A number, an item, a total, a status, and the days until its delivery.
ORDERS = {
    "ada": [
        (1043, "Sencha sampler", "18.50", "PREPARING", 5),
        (1042, "Cast-iron teapot", "64.00", "SHIPPED", 2),
        (1017, "Glass tea cup set", "29.00", "DELIVERED", -9),
    ],
    "grace": [(1044, "Matcha whisk", "14.00", "SHIPPED", 3)],
}


def fill_database():
    from django.contrib.auth.models import User

    call_command("migrate", verbosity=0)
    for name, orders in ORDERS.items():
        user = User.objects.create_user(name, password=PASSWORD, first_name=name.title())
        for number, item, total, status, days in orders:
            delivery = datetime.date.today() + datetime.timedelta(days)
            user.order_set.create(
                number=number, item=item, total=total, status=status, delivery=delivery
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", nargs="?", type=int, default=8080)
    address = f"127.0.0.1:{parser.parse_args().port}"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the folders are removed
    with (
        tempfile.TemporaryDirectory() as folder,
        local_node({}, env={"OPENAI_API_KEY": "not-needed"}) as node,
        scripted_model(script) as model,
    ):
        os.environ.update(
            DJANGO_SETTINGS_MODULE="shop.settings",
            SHOP_DATABASE=os.path.join(folder, "shop.sqlite3"),
            SHOP_TOOLS_URL=f"http://{address}/agent-tools/",
            ASTROMESH_URL=node.url,
            no_proxy="127.0.0.1",
        )
        django.setup()
        fill_database()
        from shop.agents import support

        support.model_config = {"endpoint": model.url, "api_key_env": "OPENAI_API_KEY"}
        support.deploy_sync()
        print(
            f"Open http://{address}/ and sign in as ada or grace, with the password {PASSWORD}.\n"
        )
        call_command("runserver", address, use_reloader=False, insecure_serving=True)


if __name__ == "__main__":
    main()
