from django.contrib.auth.views import LoginView, LogoutView
from django.urls import include, path

from astromesh_adk.contrib.django import chat_urls, tool_urls
from shop.agents import support
from shop.views import home, save, save_failure

chat = chat_urls(
    support,
    protocol="vercel",
    context=lambda request: {"user": request.user.pk},
    on_result=save,
    on_error=save_failure,
)

urlpatterns = [
    path("", home, name="home"),
    path("login/", LoginView.as_view(), name="login"),
    path("logout/", LogoutView.as_view(), name="logout"),
    path("agent-tools/", include(tool_urls(support))),
    path("chat/", include(chat)),
]
