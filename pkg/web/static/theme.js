// Loaded before the page is drawn, so that it never shows in the wrong theme first.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";

addEventListener("click", (event) => {
  if (event.target.id !== "theme") return;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (document.documentElement.dataset.theme || system) === "dark" ? "light" : "dark";
  // Switching back to the system's theme follows the system again.
  document.documentElement.dataset.theme = other === system ? "" : other;
  localStorage.setItem("theme", document.documentElement.dataset.theme);
});
