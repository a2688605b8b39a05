"""The wizard's rules, by posting its forms as a browser would. All of them are the server's."""

import html
import re
from html.parser import HTMLParser

import pytest

from tests.models_app.helpers import CREDENTIALS, PROFILES, VERIFY, generation, listed, public_model, rotate
from tests.support.models import READ_ONLY, edit_profile, make_credential, make_profile, pricing
from tests.support.server import eventually

URL = "https://llm.example.com/v1/chat/completions"
CACHED = pricing(3, 15, 0.3, 3.75, tiers=[])


class Fields(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.values = {}
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "select":
            self.select = has["name"]
        elif tag == "option" and ("selected" in has or self.select not in self.values):
            self.values[self.select] = has["value"]
        elif has.get("name") == "permissions" and "checked" in has:
            self.values.setdefault("permissions", []).append(has["value"])
        elif tag == "input" and "disabled" not in has:
            if has.get("type") not in ("checkbox", "radio"):
                self.values[has["name"]] = has.get("value", "")
            elif "checked" in has:
                self.values[has["name"]] = has.get("value", "on")


class Wizard:
    def __init__(self, operator, path="new"):
        self.operator = operator
        self.take(operator.http.get(f"/dashboard/models/profiles/{path}"))

    def take(self, response):
        assert response.status_code in (200, 422), response.text
        self.saved = "HX-Redirect" in response.headers
        self.html, self.values = response.text, Fields(response.text).values
        self.text = " ".join(html.unescape(re.sub("<[^>]+>", " ", response.text)).split())
        self.step = None if self.saved else re.search(r'aria-current="step"><span>([^<]+)', response.text)[1]
        return self

    def post(self, **typed):
        data = {name: value for name, value in (self.values | typed).items() if value is not None}
        return self.take(self.operator.http.post("/dashboard/models/wizard", data=data, headers={"HX-Request": "true"}))

    def back(self, **typed):
        return self.post(action="back", **typed)

    def verify(self):
        self.post(action="verify")
        eventually(lambda: "aria-busy" not in self.post(action="show").html)
        return self

    def save(self):
        assert self.post(unverified="on", acknowledged="on").saved, self.text
        return self.operator.data("GET", PROFILES)["profiles"][0]["activeRevision"]


@pytest.fixture
def review(operator, publish):
    """A new profile for a catalog model, at the review step."""
    publish()
    return Wizard(operator).post(provider="anthropic").post(api_key="sk-ant-one").post(choice="claude-sim-long")


def edit(operator, profile, suffix=""):
    return Wizard(operator, f"{profile['id']}/edit{suffix}")


def test_the_defaults_suit_a_coding_agent_and_an_unedited_catalog_price_is_saved_whole(review):
    saved = review.post().save()
    assert (saved["profileId"], saved["apiMode"]) == ("claude-sim-long", "messages")
    assert saved["limits"] == {"maxCostMicros": 10_000_000, "maxInputTokens": 100_000_000, "maxOutputTokens": 2_000_000}
    assert (saved["maxProxyOperations"], saved["allowShell"]) == (READ_ONLY, False)
    assert (saved["pricing"]["cacheReadMicrosPerMillionTokens"], len(saved["pricing"]["tiers"])) == (300_000, 1)
    assert not saved["priceProvenance"]["isOverride"]


@pytest.mark.parametrize(("typed", "micros"), [("$ 5", 5_000_000), (".5", 500_000), ("005", 5_000_000), ("0", 0)])
def test_once_a_price_is_edited_only_the_typed_prices_are_saved(review, typed, micros):
    assert "Custom price (override)" in review.post(input_price=typed).text
    assert list(review.save()["pricing"].values()) == [micros, 15_000_000, None, None, []]


@pytest.mark.parametrize(
    ("field", "typed", "said"),
    [
        ("input_price", "1,5", "Use a point for decimals"),
        ("output_price", "0.1234567", "at most six decimal places"),
        ("input_price", "", "Enter 0 only for a model that is really free"),
        ("max_cost_micros", "0", "Enter an amount from"),
        ("profile_id", "two words", "Use 1 to 80 letters"),
        ("profile_id", "validate", "reserved"),
        ("model", "", "required"),
    ],
)
def test_a_bad_value_gets_a_message_by_its_field_and_the_form_keeps_everything(review, field, typed, said):
    review.post(display_name="Kept", preset="code-editing", **{field: typed})
    assert said in re.search(f'id="id_{field}_error">([^<]+)', review.html)[1]
    assert (review.step, review.values[field]) == ("Review", typed)
    assert (review.values["display_name"], review.values["preset"]) == ("Kept", "code-editing")
    assert '<details id="advanced" open>' in review.html


@pytest.mark.parametrize(
    ("typed", "said"), [("0.000003", "price per token"), ("3000000", "Enter an amount"), ("3000", "far above")]
)
def test_a_price_in_the_wrong_unit_is_pointed_out_before_saving(review, typed, said):
    assert said in review.post(input_price=typed).text


def test_back_keeps_what_was_entered_except_a_key_that_was_not_sent(review):
    review.back(display_name="Mine", input_price="1,5").back().back(credential="new", label="Next", api_key="sk-unsent")
    assert review.step == "Provider"
    review.post()
    assert (review.values["label"], review.values["api_key"]) == ("Next", "")
    (only_key,) = review.operator.data("GET", CREDENTIALS)["credentials"]
    review.post(credential=only_key["id"]).post()
    assert (review.step, review.values["display_name"], review.values["input_price"]) == ("Review", "Mine", "1,5")


def test_another_provider_clears_the_model_and_its_price(review):
    review.back().back().back().post(provider="openai").post(api_key="sk-two", api_mode="responses")
    assert "Choose a model" in review.post().text
    review.post(use_custom="on", custom_model="house-1")
    assert [review.values[name] for name in ("input_price", "profile_id", "api_mode")] == ["", "house-1", "responses"]
    assert "Input Unknown" in review.text


@pytest.mark.parametrize("where", ["model step", "advanced"])
def test_a_custom_model_id_never_inherits_the_previous_price(operator, where):
    wizard = edit(operator, make_profile(operator, pricing=CACHED, contextWindow=999))
    wizard.post(model="house-2") if where == "advanced" else wizard.back().post(custom_model="house-2")
    assert [wizard.values[name] for name in ("model", "input_price", "output_price")] == ["house-2", "", ""]
    saved = wizard.post(input_price="3", output_price="15").save()
    assert (saved["pricing"]["cacheReadMicrosPerMillionTokens"], saved["contextWindow"]) == (None, None)


def test_the_save_waits_for_a_verified_connection_of_this_very_route(review, simulator):
    assert not review.post().post().saved
    simulator.next(status=429)
    assert not review.verify().post().saved
    review.verify().back().post(api_mode="chat-completions")
    assert not review.post().saved
    assert review.back().post(api_mode="messages").post().saved
    assert review.operator.data("GET", PROFILES)["profiles"][0]["lastVerification"]["outcome"] == "verified"
    assert len(simulator.model_calls) == 2


def test_a_model_from_the_public_catalog_alone_is_called_unconfirmed(operator, publish):
    publish()
    wizard = Wizard(operator).post(provider="openai").post(api_key="sk-invalid").post(choice="gpt-sim").post()
    assert "unconfirmed for your key" in wizard.text
    assert not wizard.post().saved


def test_a_rotated_key_must_be_checked_again(review):
    review.post().verify()
    rotate(review.operator, review.operator.data("GET", CREDENTIALS)["credentials"][0], "sk-ant-two")
    assert not review.post().saved


def test_a_tick_holds_only_for_what_it_was_given_for(review):
    review.post(preset="code-editing").back(unverified="on", acknowledged="on").post(display_name="Same route")
    assert {"unverified", "acknowledged"} <= set(review.values)
    review.back().post(preset="coding-agent", api_mode="chat-completions")
    assert not {"unverified", "acknowledged"} & set(review.values)


@pytest.mark.parametrize(
    "permission", ["files_write", "files_apply_patch", "files_delete", "files_move", "files_mkdir", "shell"]
)
def test_nothing_that_changes_files_is_newly_allowed_without_the_tick(operator, permission):
    wizard = edit(operator, make_profile(operator)).post(preset="custom", permissions=["files_read", permission])
    assert (
        f"Added {permission} Removed files_list grep_search symbols_search symbols_references Kept files_read"
        in wizard.text
    )
    assert not wizard.post(unverified="on").saved
    assert wizard.post(acknowledged="on").saved


def test_an_edit_inherits_verification_and_approvals_and_a_duplicate_neither(operator):
    profile = make_profile(operator, profileId="one", model="gpt-sim", pricing=CACHED, allowShell=True)
    assert not edit(operator, profile).post().post().saved
    operator.data("POST", VERIFY, {"profileId": "one"})
    assert not edit(operator, profile).post(api_mode="responses").post().saved
    duplicate = Wizard(operator, "one/duplicate")
    assert (duplicate.step, duplicate.values["profile_id"]) == ("Review", "one-2")
    assert not duplicate.post().post(acknowledged="on").saved
    assert not duplicate.post(acknowledged=None, unverified="on").saved
    assert duplicate.save()["pricing"] == CACHED

    wizard = edit(operator, profile).post(display_name="Renamed")
    assert "Saved price (unchanged)" in wizard.text
    assert wizard.post().saved
    assert listed(operator, profile)["activeRevision"]["pricing"] == CACHED


def test_a_custom_url_is_kept_by_an_edit_and_asked_again_for_another_key(operator):
    first, second = make_credential(operator, "custom"), make_credential(operator, "custom")
    profile = make_profile(operator, first, customUpstreamUrl=URL)
    assert edit(operator, profile).post().save()["upstreamUrl"] == URL
    for opened in ("edit", "duplicate"):
        wizard = Wizard(operator, f"{profile['id']}/{opened}").back()
        assert "combobox" not in wizard.html
        wizard.back().post(credential=second["id"]).post().post()
        assert (wizard.step, "id_custom_upstream_url_error" in wizard.html) == ("Review", True)


def test_reviewing_the_catalog_price_keeps_the_saved_one_when_there_is_none(operator, publish):
    profile = make_profile(operator, model="gpt-sim")
    assert "The catalog cannot be read" in edit(operator, profile, "?catalog-price").text
    publish([public_model("openai/another")])
    wizard = edit(operator, profile, "?catalog-price")
    assert "The catalog has no current price for this model" in wizard.text
    assert wizard.values["input_price"] == "3.00"


def test_a_reviewed_price_that_moves_again_before_the_save_is_saved_as_shown_as_an_override(operator, publish):
    profile = make_profile(operator, model="gpt-sim", pricing=CACHED)
    publish([public_model(prompt=4)])
    wizard = edit(operator, profile, "?catalog-price").post()
    assert listed(operator, profile)["generation"] == 1
    publish([public_model(prompt=5)])
    saved = wizard.save()
    assert (list(saved["pricing"].values()), saved["priceProvenance"]["isOverride"]) == (
        [4e6, 10e6, None, None, []],
        True,
    )


def test_changes_made_elsewhere_are_reported_and_never_overwritten(operator, stranger, review):
    profile = make_profile(operator)
    wizard = edit(operator, profile).post(display_name="Mine")
    edit_profile(operator, profile, displayName="Theirs")
    assert "has changed since you opened it" in wizard.post(unverified="on").text
    assert listed(operator, profile)["displayName"] == "Theirs"
    assert stranger.http.post("/dashboard/models/wizard", data=wizard.values).status_code == 400

    key = operator.data("GET", CREDENTIALS)["credentials"][-1]
    operator.data("DELETE", f"{CREDENTIALS}/{key['id']}", generation(key))
    assert "has been deleted" in review.post().text
    assert review.post(api_key="sk-ant-two").post().values["model"] == "claude-sim-long"
