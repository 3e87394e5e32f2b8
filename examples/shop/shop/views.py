from django.contrib.auth.decorators import login_required
from django.shortcuts import render

from shop.models import Order, Turn


@login_required
def home(request):
    orders = Order.objects.filter(user=request.user).order_by("-number")
    turns = Turn.objects.filter(user=request.user).order_by("-id")
    newest = turns.values("answer_id", "question", "approved", "answer", "pending")[:100]
    return render(request, "home.html", {"orders": orders, "history": list(newest)[::-1]})


def save(request, result):
    """Called once for each answer, also if the browser has left by then."""
    Turn.objects.create(
        user=request.user,
        answer_id=request.chat.answer_id,
        question=request.chat.text,
        approved=request.chat.approved,
        answer=result.answer,
        pending=result.to_dict()["pending"],
        cost=result.cost,
    )


def save_failure(request, error):
    """A decision stands even if the agent then fails to reply, so it belongs in the history."""
    if request.chat.approved is not None and getattr(error, "result", None):
        save(request, error.result)
