// Keeps a running job's page up to date, but never while someone is moving through it by keyboard.
setInterval(() => document.querySelector(":focus-visible") || location.reload(), 2000);
