// Keeps a running job's page up to date, unless someone is selecting text or using the keyboard.
const inUse = () => !getSelection().isCollapsed || document.querySelector(":focus-visible");
setInterval(() => inUse() || location.reload(), 2000);
