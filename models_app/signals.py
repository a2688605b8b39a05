from django.dispatch import Signal

# Sent inside the transaction that stores a check's result, with the account's row locked, if the provider may have
# billed it. Arguments: account_id, check_id, profile_id (None for a draft), provider, model, tokens (None if no usage
# was reported) and cost_micros (None if no price is known). A request without usage counts at the most it could cost.
check_billed = Signal()
