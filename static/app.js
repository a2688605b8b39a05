// The behaviour that every page shares. Listeners are delegated, so swapped-in HTML needs no set-up.
"use strict";

const dialog = document.getElementById("dialog");
const FIELDS = "input:not([type=hidden], :disabled), select, textarea";

function announce(text) {
  document.getElementById("announcer").textContent = text;
}

async function copy(button) {
  // The clipboard API exists only on HTTPS and localhost.
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(button.dataset.copy);
  } else {
    getSelection().selectAllChildren(button.previousElementSibling);
    document.execCommand("copy");
  }
  announce("Copied");
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
}

function dialogIsBusy() {
  return dialog.querySelector("form.htmx-request, [aria-busy=true]") !== null;
}

document.addEventListener("click", (event) => {
  const copyButton = event.target.closest("[data-copy]");
  if (copyButton) copy(copyButton);
  const filler = event.target.closest("[data-fill]");
  if (filler) Object.assign(filler.form.elements[filler.dataset.fill], { value: filler.value }).focus();
  if (event.target.closest("[data-close]") && !dialogIsBusy()) dialog.close();
});

document.addEventListener("keydown", (event) => {
  // Stopping the key itself also covers a second Escape, which browsers do not let a page cancel.
  if (event.key === "Escape" && dialog?.open && dialogIsBusy()) event.preventDefault();
  const search = document.querySelector("main input[type=search]");
  if (event.key === "/" && search && !dialog.open && !event.target.matches(FIELDS)) {
    event.preventDefault();
    search.focus();
  }
});

// Only htmx sends a dialog's form. The browser would put its fields, perhaps a key, in the address bar.
dialog?.addEventListener("submit", (event) => event.preventDefault());

// Emptied on close, so that no key stays in the page.
dialog?.addEventListener("close", () => {
  if (!dialog.open) dialog.replaceChildren();
});

document.addEventListener("htmx:afterSwap", (event) => {
  if (event.detail.target !== dialog) return;
  if (!dialog.open) dialog.showModal();
  const first = ["[aria-invalid=true]", "[autofocus]", FIELDS, "button"].map((what) => dialog.querySelector(what));
  first.find(Boolean)?.focus();
});

// A live part holds still while someone selects text or tabs through it, and rests while nobody looks.
document.addEventListener("htmx:beforeRequest", (event) => {
  const live = event.detail.elt;
  if (!live.matches("[hx-trigger^=every]") || dialog.contains(live)) return;
  const selecting = !getSelection().isCollapsed && live.contains(getSelection().anchorNode);
  if (document.hidden || dialog.open || selecting || live.querySelector(":focus-visible")) event.preventDefault();
});

// A refresh that brings nothing new changes nothing, and one that does keeps its tables scrolled and unfolded.
let liveHtml = "";
let tableOffsets = [];
let unfolded = [];
document.addEventListener("htmx:beforeSwap", (event) => {
  if (event.detail.target.id === "live" && event.detail.shouldSwap) {
    event.detail.shouldSwap = event.detail.serverResponse !== liveHtml;
    liveHtml = event.detail.serverResponse;
  }
  tableOffsets = [...document.querySelectorAll("#live .table")].map((table) => table.scrollLeft);
  unfolded = [...document.querySelectorAll("#live details[id][open]")].map((details) => details.id);
});
document.addEventListener("htmx:afterSwap", () => {
  for (const id of unfolded) document.getElementById(id)?.setAttribute("open", "");
  document.querySelectorAll("#live .table").forEach((table, index) => (table.scrollLeft = tableOffsets[index] ?? 0));
});

document.addEventListener("htmx:afterRequest", (event) => {
  const { successful, xhr, elt } = event.detail;
  const failure = document.getElementById("failure");
  if (successful) failure.hidden = true;
  if (successful || xhr.status === 422 || (xhr.status === 0 && xhr.readyState === XMLHttpRequest.UNSENT)) return;
  const said = new DOMParser().parseFromString(xhr.responseText, "text/html").querySelector("h1")?.textContent;
  const text = said ?? "The server did not answer, so what you see may be out of date.";
  if (dialog.contains(elt)) {
    dialog.querySelector(".failure")?.remove();
    const notice = Object.assign(document.createElement("p"), { className: "notice bad failure", role: "alert" });
    notice.textContent = text;
    dialog.querySelector("h2").after(notice);
  } else {
    failure.textContent = text;
    failure.hidden = false;
  }
});
