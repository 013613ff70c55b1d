"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const plotConfig = {displaylogo: false, responsive: true, modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]]};
const plotFont = {family: "system-ui, sans-serif", size: 12, color: "#1c2126"};

// A hidden element has no size, so each plot is drawn when it first shows; one at a time, so the page stays alive.
async function drawVisiblePlots() {
  for (const element of document.querySelectorAll("[data-figure]")) {
    await new Promise(resume => setTimeout(resume));
    if (!element.offsetParent || element.layout) continue;
    const figure = data.figures[element.dataset.figure];
    Plotly.newPlot(element, figure.data, {
      ...figure.layout,
      title: {...figure.layout.title, x: 0, y: 0.95, font: {size: 14, weight: 600}},
      font: plotFont,
      margin: {l: 50, r: 10, t: 64, b: 40},
      legend: {orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal"},
    }, plotConfig);
  }
}
addEventListener("load", drawVisiblePlots);
