"""The one rule for names that callers choose: task_ref, agent_id, customer_id and the like."""

MAX_ID_LENGTH = 128
ID_PATTERN = "^[^\x00-\x1f\x7f\ud800-\udfff]*\\Z"
ID_RULE = f"text of 1 to {MAX_ID_LENGTH} characters without control characters"
