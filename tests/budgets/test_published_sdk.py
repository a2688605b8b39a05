import json
from pathlib import Path

from tests.support.sdk import run_with_sdk


def test_the_published_sdk_works_unmodified(operator, agent):
    operator.data("PUT", "/customers", {"customerId": "small", "limit": 10})
    assert json.loads(run_with_sdk(Path(__file__).with_name("sdk_program.py").read_text(), agent)) == {
        "by hand": [12, 40, 448],
        "failing gate": ["ZeroDivisionError", [12, 40, 448]],
        "gated calls": 448 // 12,
        "refusal": "run job-142 hit its ceiling of 500 units",
        "errors": ["CeilingExceededError", "TaskCeilingRequiredError", "BudgetExhaustedError", "AuthenticationError"],
        "meter": ["done", "done", "BudgetExhaustedError"],
        "checkpoint": [True, False],
        "steps": [False, False, False, False, False, True],
        "wrap tokens": [[False, False, False, True], [3000, 0, 500]],
        "wrap dollars": [[False, False, True, True], [200_000, 0, 50_000]],
    }
