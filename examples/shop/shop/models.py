from django.conf import settings
from django.db import models


class Order(models.Model):
    Status = models.TextChoices("Status", "PREPARING SHIPPED DELIVERED REFUNDED")

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    number = models.PositiveIntegerField(unique=True)
    item = models.CharField(max_length=100)
    total = models.DecimalField(max_digits=8, decimal_places=2)
    status = models.CharField(max_length=10, choices=Status)
    delivery = models.DateField()


class Turn(models.Model):
    """A question or a decision, and the agent's answer to it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE)
    answer_id = models.CharField(max_length=64)
    question = models.TextField(blank=True)
    approved = models.BooleanField(null=True)
    answer = models.TextField(blank=True)
    pending = models.JSONField(null=True)
    cost = models.FloatField(null=True)
