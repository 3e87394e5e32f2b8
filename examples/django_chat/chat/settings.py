import os

SECRET_KEY = os.environ.get("DJANGO_SECRET_KEY", "for-this-example-only")
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "chat.urls"
INSTALLED_APPS = ["astromesh_adk.contrib.django", "chat"]
MIDDLEWARE = [
    "django.middleware.gzip.GZipMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
]
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]

ASTROMESH = {
    "URL": os.environ.get("ASTROMESH_URL", "http://127.0.0.1:8000"),
    "API_KEY": os.environ.get("ASTROMESH_API_KEY"),
}
