
// The figure and its interval each get a span, as in the template, so that no line breaks inside either.
function showFigure(element, text) {
  const span = (textContent) => Object.assign(document.createElement("span"), { textContent });
  const [figure, ...others] = text.split(/ (?=\()/);
  element.replaceChildren(span(figure), ...others.flatMap((part) => [" ", span(part)]));
}

function connectSlider(slider) {
  const stops = JSON.parse(slider.dataset.stops);
  const input = slider.querySelector("input");
  const show = () => {
    const stop = stops[input.value];
    input.setAttribute("aria-valuetext", `${stop.size}. ${stop.verdict}`.trim());
    const verdict = slider.querySelector(".verdict");
    verdict.textContent = stop.verdict;
    verdict.classList.toggle("fails", stop.fails_goal);
    slider.querySelectorAll(".facts div").forEach((card, place) => {
      const [value, about] = card.querySelectorAll("dd");
      showFigure(value, stop.facts[place].value);
      about.textContent = stop.facts[place].about;
    });
    if (stop.starts.length === 0) return;
    const x = stop.starts.map((second) => asTime(second * 1000));
    const line = (y) => [{ x, y, mode: y.length > 24 ? "lines" : "lines+markers", hoverinfo: "x+y" }];
    const bits = { tickformat: "~s", hoverformat: ".3s", ticksuffix: "bit/s" };
    plot(slider.querySelector(".origin"), line(stop.origin), { type: "date" }, bits);
    plot(slider.querySelector(".hits"), line(stop.hit_ratios), { type: "date" }, { tickformat: ".0%", hoverformat: ".1%", range: [0, 1.02] });
  };
  input.addEventListener("input", show);
  show();
}

document.querySelectorAll(".slider").forEach(connectSlider);
