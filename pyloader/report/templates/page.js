"use strict";
const layers = document.getElementById("layers");
const list = layers.querySelector(".list");
const lines = list.querySelectorAll(".lines .line");
let chosen = 0;

// Scrolls the list alone. scrollIntoView would move the page too.
function reveal(line) {
  const room = list.clientHeight - list.querySelector(".head").offsetHeight;
  if (line.offsetTop < list.scrollTop || line.offsetTop + line.offsetHeight > list.scrollTop + room) {
    list.scrollTop = line.offsetTop - (room - line.offsetHeight) / 2;
  }
}

function choose(step) {
  chosen = Math.min(Math.max(step, 0), lines.length - 1);
  for (const element of layers.querySelectorAll(".chosen")) element.classList.remove("chosen");
  const own = `[data-step="${chosen}"], [data-from="${chosen}"], [data-to="${chosen}"]`;
  for (const element of layers.querySelectorAll(own)) element.classList.add("chosen");
  for (const block of layers.querySelectorAll(".block")) {
    const isLive = Number(block.dataset.first) <= chosen && chosen <= Number(block.dataset.last);
    block.classList.toggle("chosen", isLive);
  }
  layers.style.setProperty("--chosen", chosen);
  reveal(lines[chosen]);
}

// A bar may be a pixel wide, so a click near the tallest one means that one.
function stepAt(plot, x) {
  const box = plot.getBoundingClientRect();
  const stepOf = (at) => Math.floor(((at - box.left) / box.width) * lines.length);
  if (box.width / lines.length > 6) return stepOf(x);
  const near = [...plot.querySelectorAll("[data-step]")].filter(
    (bar) => stepOf(x - 3) <= Number(bar.dataset.step) && Number(bar.dataset.step) <= stepOf(x + 3),
  );
  near.sort((a, b) => b.height.baseVal.value - a.height.baseVal.value);
  return near.length ? Number(near[0].dataset.step) : stepOf(x);
}

layers.addEventListener("click", (event) => {
  const plot = event.target.closest(".plot");
  const marked = event.target.closest("[data-step]");
  if (plot) choose(stepAt(plot, event.clientX));
  else if (marked) choose(Number(marked.dataset.step));
  if (plot) list.focus({ preventScroll: true });
});

layers.addEventListener("keydown", (event) => {
  const move = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
  if (move) {
    event.preventDefault();
    choose(chosen + move);
  }
});

choose(Number(layers.dataset.firstChoice));
