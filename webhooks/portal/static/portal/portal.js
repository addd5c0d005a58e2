// Conveniences only: every page works without this.

const POLL_MS = 1500;
const each = (selector, act) => document.querySelectorAll(selector).forEach(act);

// A link's token is in its fragment, which only a script can put into the form.
each("[data-from-fragment]", (input) => {
  const fill = () => {
    input.value = location.hash;
    input.closest(".field").hidden = Boolean(location.hash);
    // The button is there to stop mail scanners, and they cannot frame this page.
    if (location.hash && "enterAtOnce" in input.dataset) input.form.submit();
  };
  // A new link that is pasted into this tab differs only in its fragment, so no page is loaded.
  addEventListener("hashchange", () => {
    each("[data-for-the-last-link]", (refusal) => refusal.remove());
    each("[data-welcome]", (welcome) => (welcome.hidden = false));
    fill();
  });
  fill();
});

// "All events" and a list of types exclude each other.
each("[name=events]", (box) =>
  box.addEventListener("change", () =>
    each("[name=events]", (other) => {
      if (box.checked && other !== box && [box.value, other.value].includes("*")) other.checked = false;
    }),
  ),
);

each("[data-spare]", (row) => (row.hidden = true));
each("[data-add-condition]", (button) => {
  const spare = () => document.querySelector(".condition[hidden]");
  button.hidden = !spare();
  button.addEventListener("click", () => {
    const row = spare();
    button.form.querySelector("#fields").before(row);
    row.hidden = false;
    row.querySelector("input").focus();
    button.hidden = !spare();
  });
});
each("[data-remove-condition]", (button) => {
  button.hidden = false;
  button.addEventListener("click", () => {
    const row = button.closest(".condition");
    const add = document.querySelector("[data-add-condition]");
    row.querySelectorAll("input").forEach((input) => (input.value = ""));
    row.querySelectorAll(".error").forEach((error) => error.remove());
    row.hidden = true;
    add.hidden = false;
    add.focus();
  });
});

addEventListener("click", (event) => each(".menu", (menu) => (menu.open &&= menu.contains(event.target))));
addEventListener("keydown", (event) => event.key === "Escape" && each(".menu", (menu) => (menu.open = false)));

// Replacing an element would close it, and lose its scroll position, its selection and the focus.
// So times are changed in place, and a list that only grows just gets its new items.
function update(part, next) {
  part.className = next.className;
  part.toggleAttribute("data-live", next.hasAttribute("data-live"));
  part.querySelectorAll("time[datetime]").forEach((time) => {
    const now = next.querySelector(`time[datetime="${time.dateTime}"]`);
    if (now) time.textContent = now.textContent;
  });
  if (part.hasAttribute("data-only-grows")) {
    part.prepend(...[...next.children].filter((item) => !document.getElementById(item.id)));
  } else if (part.textContent !== next.textContent) {
    part.replaceChildren(...next.childNodes);
  }
}

// While a part of the page is live, it and the parts that follow it are kept up to date.
async function follow() {
  while (document.querySelector("[data-live]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    if (document.hidden) continue;
    const answer = await fetch(location.href, { redirect: "manual" }).catch(() => null);
    if (!answer || answer.status >= 429) continue;
    if (!answer.ok) return location.reload();
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    each("[data-live], [data-follows]", (part) => update(part, fresh.getElementById(part.id)));
  }
}
follow();
