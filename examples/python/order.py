"""Gives the model a function of the program's, and gets a typed answer. Needs `pydantic`."""

from pydantic import BaseModel

from swb import Client


class Order(BaseModel):
    eggs: int
    boxes: int


def boxes(eggs: int) -> int:
    """How many boxes of twelve these eggs fill."""
    return eggs // 12


with Client() as swb:
    question = "We need 96 eggs. How many boxes is that?"
    print(swb.ask(question, model="local", tools=[boxes], no_tools=True, output=Order).output)
