import os
import secrets
from pathlib import Path

# With no key set, sign-ins and tool credentials hold only in this process, until it ends.
SECRET_KEY = os.environ.get("DJANGO_SECRET_KEY") or secrets.token_urlsafe()
ALLOWED_HOSTS = os.environ.get("DJANGO_HOSTS", "127.0.0.1 localhost").split()
ROOT_URLCONF = "shop.urls"
INSTALLED_APPS = [
    "astromesh_adk.contrib.django",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "shop",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.contrib.auth.context_processors.auth"]},
    }
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": os.environ.get("SHOP_DATABASE", Path(__file__).parent.parent / "shop.sqlite3"),
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
STATIC_URL = "static/"
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "home"

# The agent runs on this node, which calls its tools back at TOOLS_URL. With None, it runs here.
ASTROMESH = None
if "ASTROMESH_URL" in os.environ:
    ASTROMESH = {"URL": os.environ["ASTROMESH_URL"], "TOOLS_URL": os.environ["SHOP_TOOLS_URL"]}
