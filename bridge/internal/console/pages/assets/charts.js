// The bridge draws the charts. This labels their time axes, and reads out the values under the pointer or the arrow keys.
"use strict";

function labelAxes(root) {
  for (const chart of root.querySelectorAll(".chart")) {
    const from = Number(chart.dataset.from), to = Number(chart.dataset.to);
    const labels = [];
    for (const { date, label } of roundTimes(from, to)) {
      const share = (date - from) / (to - from);
      if (share > 0.97) continue; // it would not fit
      const text = document.createElementNS("http://www.w3.org/2000/svg", "text");
      text.setAttribute("x", `${(100 * share).toFixed(2)}%`);
      text.setAttribute("y", 17);
      text.setAttribute("text-anchor", "middle");
      text.textContent = label;
      labels.push(text);
    }
    chart.querySelector(".axis").replaceChildren(...labels);
  }
}

// cursorShare is how far across the range the reader points, in every chart at once, or null.
let cursorShare = null;

function drawCursor() {
  for (const chart of document.querySelectorAll(".chart")) {
    const [from, to, start, step] = ["from", "to", "start", "step"].map((key) => Number(chart.dataset[key]));
    const shown = cursorShare !== null;
    const index = Math.round((cursorShare - start) / step);
    const share = Math.min(Math.max(start + index * step, 0), 1) || 0;
    const line = chart.querySelector(".cursor");
    line.setAttribute("visibility", shown ? "visible" : "hidden");
    for (const end of ["x1", "x2"]) line.setAttribute(end, `${100 * share}%`);
    chart.querySelector(".at").textContent = shown ? localMoment(new Date(from + share * (to - from))) : "";
    for (const value of chart.querySelectorAll("[data-values]")) {
      value.textContent = shown ? value.dataset.values.split("|")[index] || "no data" : value.dataset.last;
    }
  }
}

function moveCursor(share) {
  if (share === cursorShare) return;
  cursorShare = share === null ? null : Math.min(Math.max(share, 0), 1);
  drawCursor();
}

for (const type of ["pointermove", "pointerdown"]) {
  document.addEventListener(type, (event) => {
    const box = event.target.closest?.(".plot")?.getBoundingClientRect();
    moveCursor(box ? (event.clientX - box.left) / box.width : null);
  });
}

document.addEventListener("focusout", (event) => event.target.matches(".chart") && moveCursor(null));

document.addEventListener("keydown", (event) => {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction || event.altKey || event.metaKey || !event.target.matches(".chart")) return;
  event.preventDefault();
  moveCursor((cursorShare ?? 1) + direction * event.target.dataset.step * (event.shiftKey ? 10 : 1));
});
