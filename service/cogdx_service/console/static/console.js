// Every page works without this. It adds the print and back buttons, local times, and progress that updates itself.

function enable(selector, action) {
  for (const button of document.querySelectorAll(selector)) {
    button.hidden = false;
    button.addEventListener("click", action);
  }
}

enable("[data-print]", () => window.print());
enable("[data-back]", () => history.back());

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

// The page of a job that has ended either redirects to its results, or has no progress left to follow.
async function follow(progress) {
  const reply = await fetch(location.href, { redirect: "manual", headers: { Accept: "text/html" } }).catch(() => null);
  if (reply && reply.status < 500 && reply.status !== 429) {
    const latest = new DOMParser().parseFromString(await reply.text(), "text/html").querySelector("[data-follow]");
    if (!latest) return location.reload();
    if (latest.innerHTML !== progress.innerHTML) progress.replaceChildren(...latest.childNodes);
  }
  setTimeout(follow, 1000, progress);
}

const progress = document.querySelector("[data-follow]");
if (progress) setTimeout(follow, 300, progress);
