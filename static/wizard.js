// The Models & Budgets page: the model combobox, and small aids for its dialogs. Every rule is the server's.
"use strict";

const byId = (id) => document.getElementById(id);
const modelOptions = () => [...dialog.querySelectorAll("#model-list [role=option]")];
const activeOption = () => dialog.querySelector("#model-list [aria-selected=true]");
const listIsOpen = () => dialog.querySelector(".picker.closed") === null;
const resultsAreBehind = () =>
  !byId("id_choice").value && dialog.querySelector(".results").dataset.query !== byId("model-search").value.trim();

function reach(field) {
  field?.closest("details")?.setAttribute("open", "");
  field?.focus();
  field?.scrollIntoView({ block: "center" });
}

function highlight(option) {
  activeOption()?.setAttribute("aria-selected", "false");
  byId("model-search").removeAttribute("aria-activedescendant");
  if (!option) return;
  option.setAttribute("aria-selected", "true");
  option.scrollIntoView({ block: "nearest" });
  byId("model-search").setAttribute("aria-activedescendant", option.id);
}

function showList(open) {
  dialog.querySelector(".picker").classList.toggle("closed", !open);
  byId("model-search").setAttribute("aria-expanded", open && modelOptions().length > 0);
  if (!open) highlight(null);
}

function choose(option) {
  byId("id_choice").value = option?.dataset.model ?? "";
  byId("model-chosen").replaceChildren(...(option?.cloneNode(true).children ?? []));
  byId("model-chosen").hidden = !option;
  byId("search-error")?.remove();
  byId("model-search").removeAttribute("aria-invalid");
  showList(!option);
  if (!option) return;
  byId("model-search").value = option.dataset.model;
  byId("model-search").focus();
  announce(`Selected ${option.dataset.model}`);
}

// Whether the key was the combobox's.
function handleKey(key) {
  const move = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (move) {
    showList(true);
    const options = modelOptions();
    const from = activeOption() ? options.indexOf(activeOption()) : move > 0 ? -1 : 0;
    highlight(options.at((from + move) % options.length));
  } else if (key === "Enter" && activeOption()) {
    choose(activeOption());
  } else if (key === "Escape" && listIsOpen()) {
    showList(false);
  } else {
    return false;
  }
  return true;
}

// Keys pressed ahead of the results wait for them, so that a quick typist never picks from the previous list.
let earlyKeys = [];
dialog.addEventListener("keydown", (event) => {
  if (event.target.id !== "model-search" || event.isComposing) return;
  const early = ["ArrowDown", "ArrowUp", "Enter"].includes(event.key) && resultsAreBehind();
  if (early) earlyKeys.push(event.key);
  if (early || handleKey(event.key)) event.preventDefault();
});

let reloadTimer;
let highlighted;
function resultsArrived() {
  showList(listIsOpen());
  highlight(listIsOpen() && modelOptions().find((option) => option.dataset.model === highlighted));
  clearTimeout(reloadTimer);
  if (dialog.querySelector(".results[data-loading]")) {
    reloadTimer = setTimeout(() => byId("model-search")?.dispatchEvent(new Event("again")), 600);
  } else if (!byId("id_choice").value) {
    announce(dialog.querySelector("[data-count]").textContent || byId("model-list").textContent);
  }
  if (!resultsAreBehind()) earlyKeys.splice(0).forEach(handleKey);
}

let openerId;
document.addEventListener("click", (event) => {
  if (!dialog.open) openerId = event.target.closest("button")?.id;
  const option = event.target.closest("[role=option][data-model]");
  if (option) choose(option);
  else if (event.target.id === "model-search") showList(true);
});

// The lists refresh behind an open dialog, so the button that opened it may be a new element by now.
dialog.addEventListener("close", () => openerId && byId(openerId)?.focus());

dialog.addEventListener("input", ({ target }) => {
  if (target.id === "model-search") {
    earlyKeys = [];
    highlight(null);
    choose(null);
  }
  if (target.name === "model") {
    // Another model never inherits this one's prices or limits.
    const described = "[data-price], #id_context_window, #id_model_max_output_tokens";
    dialog.querySelectorAll(described).forEach((input) => (input.value = ""));
    byId("id_emptied_for").value = target.value;
  }
  if (target.dataset.permissions) {
    // So that Custom starts from the preset chosen before it.
    const allowed = target.dataset.permissions.split(" ");
    dialog.querySelectorAll("[name=permissions]").forEach((box) => (box.checked = allowed.includes(box.value)));
  }
});

document.addEventListener("htmx:beforeSwap", () => (highlighted = activeOption()?.dataset.model));

document.addEventListener("htmx:afterSettle", (event) => {
  const { target } = event.detail;
  if (byId("model-search") && (target === dialog || target.id === "model-results")) resultsArrived();
  if (target !== dialog) return;
  // The key's input outlives a swap, so it does not get the server's error attributes.
  const keyRefused = byId("id_api_key_error") !== null;
  byId("id_api_key")?.setAttribute("aria-invalid", keyRefused);
  byId("id_api_key")?.setAttribute("aria-describedby", keyRefused ? "id_api_key_error" : "id_api_key_helptext");
  reach(dialog.querySelector("input[aria-invalid=true], select[aria-invalid=true]"));
});

// Advanced opens below the fold.
dialog.addEventListener("click", ({ target }) => {
  if (target.dataset.reach) reach(byId(target.dataset.reach));
  const summary = target.closest("summary");
  if (summary) requestAnimationFrame(() => summary.parentElement.open && summary.scrollIntoView({ block: "start" }));
});

document.addEventListener("checked", () => announce(dialog.querySelector(".verdict")?.textContent ?? ""));

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  // While the server is away, a check must not hold the dialog shut.
  if (detail.elt.id === "check" && !detail.successful) detail.elt.removeAttribute("aria-busy");
  // A refused action may mean that the lists, and the generations in their links, are out of date.
  const refused = detail.xhr.status >= 400 && detail.xhr.responseURL.includes("generation=");
  if (refused) htmx.trigger(document.body, "changed");
});
