from django.urls import path

from chat import views

urlpatterns = [
    path("", views.page),
    path("stream", views.stream),
    path("stream-async", views.stream_async),
]
