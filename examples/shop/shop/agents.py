from astromesh_adk import Agent, RunContext, ToolError, tool
from shop.models import Order


@tool
def find_order(number: int, ctx: RunContext) -> dict:
    """Looks up one of the customer's orders."""
    orders = Order.objects.filter(user_id=ctx.context["user"], number=number)
    if order := orders.values("number", "item", "total", "status", "delivery").first():
        return order
    raise ToolError(f"There is no order {number} on this account.")


@tool(requires_approval=True)
def refund(number: int, ctx: RunContext) -> str:
    """Refunds one of the customer's orders in full."""
    order = find_order(number, ctx)
    unrefunded = Order.objects.filter(number=number).exclude(status=Order.Status.REFUNDED)
    if not unrefunded.update(status=Order.Status.REFUNDED):
        raise ToolError(f"Order {number} has been refunded already.")
    return f"${order['total']} for the {order['item']} is on its way back to your card."


support = Agent(
    "support",
    "openai/gpt-4o-mini",
    system_prompt="You help the customers of Kettle & Leaf, a tea shop, with their orders.",
    tools=[find_order, refund],
    guardrails={"input": ["pii_detection"]},  # a pasted card number does not reach the model
)
