// Keeps a running job's page up to date, unless someone is selecting text or using the keyboard.
const inUse = () => !getSelection().isCollapsed || document.querySelector(":focus-visible");
let timer;
addEventListener("pageshow", () => (timer = setInterval(() => inUse() || location.reload(), 2000)));
// This page runs on until the next one arrives. Reloading meanwhile would cancel that request.
addEventListener("beforeunload", () => clearInterval(timer));
