// Shared by all pages: copy buttons, and polling that updates [data-live] elements while work is in progress.

const POLL_INTERVAL_MS = 2000;

for (const element of document.querySelectorAll("[data-scripted], [data-copy]")) element.hidden = false;

for (const button of document.querySelectorAll("[data-copy]")) {
  button.onclick = async () => {
    const field = document.getElementById(button.dataset.copy);
    field.select();
    // navigator.clipboard is undefined over plain HTTP, except on localhost.
    await (navigator.clipboard?.writeText(field.value) ?? document.execCommand("copy"));
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy"), POLL_INTERVAL_MS);
  };
}

async function refreshLiveElements() {
  const response = await fetch(location.href);
  const newDocument = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const element of document.querySelectorAll("[data-live]")) {
    const replacement = newDocument.getElementById(element.id);
    const hasFocus = element.contains(document.activeElement);
    if (!replacement || hasFocus || replacement.innerHTML === element.innerHTML) continue;
    element.replaceChildren(...replacement.childNodes);
    if (element.dataset.live === "reload" && !element.querySelector("[data-busy]")) location.reload();
  }
}

(async () => {
  while (document.querySelector("[data-busy]")) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
    // The server may be restarting; the next iteration retries.
    if (!document.hidden) await refreshLiveElements().catch(console.warn);
  }
})();
