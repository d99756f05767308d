// Puts the page together, and follows the theme, the window and the printer.

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
root.classList.toggle("dark", prefersDark.matches);
root.style.setProperty("--models", models.length);

const sections = nodes([
  verdictSection(),
  chartSections(),
  figureSection(),
  errorSection(),
  methodSection(),
  sampleSection(),
]);
refill(document.getElementById("page"), sections);
refill(
  document.getElementById("contents"),
  sections.map((each) => el("a", { href: `#${each.id}` }, each.dataset.title)),
);

function setMode(name, on) {
  root.classList.toggle(name, on);
  drawPlots();
}

// The chart library comes last in the file, so that the verdict shows before it is read.
addEventListener("DOMContentLoaded", () => {
  drawPlots();
  prefersDark.addEventListener("change", () => onPaper() || setMode("dark", prefersDark.matches));
  document
    .getElementById("theme")
    .addEventListener("click", () => setMode("dark", !root.classList.contains("dark")));

  let [width, timer] = [innerWidth];
  addEventListener("resize", () => {
    if (innerWidth === width) return; // A phone's toolbar changes only the height.
    width = innerWidth;
    clearTimeout(timer);
    timer = setTimeout(drawPlots, 100);
  });

  // A chart has a fixed size, so the page takes the paper's width before the charts are drawn for it.
  addEventListener("beforeprint", () => setMode("paper", true));
  addEventListener("afterprint", () => setMode("paper", false));
});
