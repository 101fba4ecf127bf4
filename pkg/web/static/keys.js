// The keyboard: "/" goes to the search, and the arrows move through the jobs and the grid.

const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

function neighbour(from, [down, right]) {
  const cells = from.closest(".grid .cells");
  if (cells) {
    const rows = [...document.querySelectorAll(".grid .cells")];
    return rows[rows.indexOf(cells) + down]?.children[[...cells.children].indexOf(from) + right];
  }
  const stops = [...document.querySelectorAll("#search, .jobs .name a, a.stretch[href]")];
  return down && stops.includes(from) ? stops[stops.indexOf(from) + down] : null;
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.target.closest("dialog")) return;
  if (event.key === "Escape") document.getElementById("receipts").replaceChildren();
  if (event.key === "/" && !event.target.matches("input")) {
    event.preventDefault();
    const box = document.getElementById("search");
    if (box) box.select();
    else location.assign("/jobs#search");
    box?.focus();
  } else if (event.key in steps) {
    const next = neighbour(event.target, steps[event.key]);
    if (!next) return;
    event.preventDefault();
    next.focus();
  }
});
