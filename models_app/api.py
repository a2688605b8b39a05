from accounts.json_api import json_router

router = json_router(tags=["Models"])
