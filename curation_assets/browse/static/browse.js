"use strict";
// The pages work without this script. It adds keys, marks, and a threshold that follows the hand.

const one = (selector, within = document) => within.querySelector(selector);

function say(message) {
  one("#status").textContent = message;
  clearTimeout(say.timer);
  say.timer = setTimeout(() => (one("#status").textContent = ""), 3000);
}

function queryOf(form) {
  return new URLSearchParams([...new FormData(form)].filter(([, value]) => value !== ""));
}

async function failureOf(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return one("#error", page)?.textContent ?? `The server answered ${response.status}.`;
}

async function mark(holder, kind) {
  const buttons = [...one(".marks", holder).children];
  const wasSet = buttons.some((button) => button.dataset.mark === kind && button.ariaPressed === "true");
  // A key means something only within the version that the page showed.
  const { key, version } = holder.dataset;
  const query = new URLSearchParams({ key, version, mark: wasSet ? "" : kind });
  const response = await fetch(`/mark?${query}`, { method: "POST" });
  if (!response.ok) return say(await failureOf(response));
  for (const button of buttons) button.ariaPressed = String(!wasSet && button.dataset.mark === kind);
  say(wasSet ? "The mark is removed." : `Saved in marked-${kind}.jsonl.`);
}

function move(step) {
  const links = one("#document") ? [] : [...document.querySelectorAll(".card header > a")];
  const place = links.findIndex((link) => link.closest(".card").contains(document.activeElement));
  const next = links[place < 0 ? 0 : place + step];
  if (next) {
    next.focus();
    next.closest(".card").scrollIntoView({ block: "nearest" });
  } else {
    one(step > 0 ? "a[rel=next]" : "a[rel=prev]")?.click();
  }
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=range], [type=checkbox]), select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const holder = document.activeElement.closest("[data-key]") ?? one("#document");
  const action = {
    j: () => move(1),
    k: () => move(-1),
    g: () => holder && mark(holder, "good"),
    b: () => holder && mark(holder, "bad"),
    "/": () => (one("[name=q]") ? one("[name=q]").focus() : one(".top a").click()),
  }[event.key];
  if (action) {
    event.preventDefault();
    action();
  }
});

document.addEventListener("click", async ({ target }) => {
  if (target.dataset.mark) await mark(target.closest("[data-key]"), target.dataset.mark);
  if ("copy" in target.dataset) {
    await navigator.clipboard.writeText(one("[data-line]").textContent);
    say("Copied.");
  }
});

const filters = one("form.filters");
if (filters) {
  const go = () => location.assign(`${filters.getAttribute("action")}?${queryOf(filters)}`);
  filters.addEventListener("submit", (event) => (event.preventDefault(), go()));
  filters.addEventListener("change", ({ target }) => {
    const { verdict, reason } = filters.elements;
    // Only dropped documents have a reason.
    if (target === reason && reason.value) verdict.value = "dropped";
    if (target === verdict && verdict.value === "kept" && reason) reason.value = "";
    if (target.matches("select, [type=checkbox]")) go();
  });
  if (one("#more") && innerWidth < 640) one("#more").open = false;
}

// Another version's first page writes its catalogue, which can happen while this one is read.
for (const link of document.querySelectorAll("a[data-prepare]")) fetch(link.href).catch(() => {});

const threshold = one("#threshold");
if (threshold) {
  const [slider, limit] = [one("#slider"), threshold.elements.limit];
  const [low, high, logarithmic, whole] = ["low", "high", "logarithmic", "whole"].map((name) => +threshold.dataset[name]);
  const [scaled, unscaled] = logarithmic ? [Math.log, Math.exp] : [Number, Number];
  const span = scaled(high) - scaled(low);
  let [busy, shown] = [false, limit.value];

  // One request at a time, and always for the latest value, so that a quick drag builds no queue.
  async function update() {
    if (busy) return;
    busy = true;
    try {
      while (shown !== limit.value && limit.value.trim() && isFinite(limit.value)) {
        shown = limit.value;
        const query = queryOf(threshold);
        const response = await fetch(`/threshold?${query}&part=effect`);
        if (!response.ok) return say(await failureOf(response));
        // The server has escaped every text in it.
        one("#effect").innerHTML = await response.text();
        history.replaceState(null, "", `?${query}`);
      }
    } finally {
      busy = false;
    }
  }

  slider.addEventListener("input", () => {
    const value = unscaled(scaled(low) + (span * slider.value) / slider.max);
    limit.value = slider.ariaValueText = whole ? Math.round(value) : +value.toPrecision(3);
    update();
  });
  limit.addEventListener("input", () => {
    slider.value = ((scaled(Math.max(limit.value, low)) - scaled(low)) / span) * slider.max;
    update();
  });
}
