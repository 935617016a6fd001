// The address's fragment names the chosen line or step, so a choice can be linked to and gone back from.
const all = (selector) => [...document.querySelectorAll(selector)];
const stepsOf = (line) => line.dataset.steps.split(" ");

function reveal(elements) {
  if (!elements.length) return;
  const pane = elements[0].parentElement;
  const { top, bottom } = pane.getBoundingClientRect();
  const isVisible = (element) => {
    const box = element.getBoundingClientRect();
    return box.top >= top + 32 && box.bottom <= bottom;
  };
  if (!elements.every(isVisible)) pane.scrollTop = elements[0].offsetTop - 72;
}

function show() {
  for (const element of all(".marked")) element.classList.remove("marked", "chosen");
  const chosen = all(".used, .step").find((element) => "#" + element.id === location.hash);
  const isLine = chosen?.matches(".line") ?? false;
  document.body.classList.toggle("choosing", Boolean(chosen));
  document.body.classList.toggle("by-line", isLine);
  if (!chosen) return;
  const ids = new Set(isLine ? stepsOf(chosen) : [chosen.id]);
  const steps = all(".step").filter((step) => ids.has(step.id));
  const lines = isLine ? [chosen] : all(".used").filter((line) => stepsOf(line).includes(chosen.id));
  const bars = all("nav a").filter((bar) => ids.has(bar.hash.slice(1)));
  for (const element of [...steps, ...lines, ...bars]) element.classList.add("marked");
  chosen.classList.add("chosen");
  if (steps.length === 1) steps[0].querySelector("details")?.setAttribute("open", "");
  reveal(steps);
  reveal(lines);
}

// Setting the fragment directly would scroll the element that was just clicked.
function choose(element) {
  history.pushState(null, "", element && !element.matches(".chosen") ? "#" + element.id : "#");
  show();
}

addEventListener("click", (event) => {
  const element = event.target.closest(".used, .step");
  if (element && !event.target.closest("details") && getSelection().isCollapsed) choose(element);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") choose(null);
  if (event.key === "Enter" && event.target.matches(".used, .step")) choose(event.target);
});
addEventListener("hashchange", show);
show();
