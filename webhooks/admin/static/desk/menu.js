// On a phone the menu is one line that scrolls sideways, and the current page may be far along it.
const current = document.querySelector("#menu [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - (innerWidth - current.offsetWidth) / 2;
