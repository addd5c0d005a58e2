// Conveniences for the forms of the admin and the portal, which all work without them.

const DOUBLE_CLICK_MS = 1000;

// The lock ends by itself, because a page is not told when its submit has been stopped. The server
// recognises a form that is sent again later.
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.ariaBusy) event.preventDefault();
  else if (form.method === "post") {
    form.ariaBusy = "true";
    setTimeout(() => (form.ariaBusy = null), DOUBLE_CLICK_MS);
  }
});

// Reloading must not post the form again, and going back must not show the secret again.
document.querySelectorAll("[data-shown-once]").forEach((secret) => {
  history.replaceState(null, "", secret.dataset.shownOnce);
  addEventListener("pagehide", () => secret.remove());
});

document.querySelectorAll("[data-copy]").forEach((button) => {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    const source = document.querySelector(button.dataset.copy);
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // A frame may use the clipboard only if the page around it allows that.
      getSelection().selectAllChildren(source);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
});

document.querySelector("[data-form-error], [aria-invalid=true]")?.focus();
