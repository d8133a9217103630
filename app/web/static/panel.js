const DRAG_MS = 200; // the least time between redraws while a slider is dragged

function build(root, { name, choices, stops }) {
  const row = add(root, "div", { className: "row" });
  add(row, "span", { className: "name", textContent: name });
  if (choices) {
    row.menu = add(row, "select", { className: "wide", ariaLabel: name });
    row.menu.onchange = () => root.send({ name, text: row.menu.value });
    return row;
  }
  row.box = add(row, "input", { type: "text", ariaLabel: name, maxLength: 80 });
  row.box.oninput = () => (row.typing = true);
  row.box.onblur = () => {
    if (row.typing) root.send({ name, text: row.box.value, unit: row.input.unit });
    row.typing = false;
  };
  row.box.onkeydown = (event) => event.key === "Enter" && row.box.onblur();
  row.menu = add(row, "select", { ariaLabel: `unit of ${name}` });
  row.menu.onchange = () => root.send({ name, unit: row.menu.value });
  if (stops.length) {
    row.slider = add(row, "input", { type: "range", ariaLabel: `slider of ${name}` });
    row.slider.onpointerdown = () => (row.dragging = true);
    row.slider.onpointerup = row.slider.onpointercancel = () => (row.dragging = false);
    row.slider.oninput = () => {
      row.box.value = row.input.stops[row.slider.value];
      if (row.dragging && Date.now() - (row.sent ?? 0) > DRAG_MS) row.slider.onchange();
    };
    row.slider.onchange = () => {
      row.sent = Date.now();
      root.send({ name, text: row.input.stops[row.slider.value], unit: row.input.unit });
    };
  }
  row.hint = add(row, "span", { className: "hint" });
  return row;
}

// The track is coloured where the design would lie inside the envelope.
function track(spans, last) {
  const at = (stop) => `calc(7px + (100% - 14px) * ${stop / last})`;
  const parts = spans.flatMap(([first, end]) => [
    `transparent 0 ${first ? at(first - 0.5) : "0%"}`,
    `#56b4e9 0 ${end < last ? at(end + 0.5) : "100%"}`,
  ]);
  return `linear-gradient(to right, ${[...parts, "transparent 0 100%"].join(", ")})`;
}

function update(row, input) {
  row.input = input;
  row.title = input.description;
  const options = input.choices?.map((choice) => [choice, choice]) ?? input.units;
  if (row.options !== String(options)) {
    row.options = String(options);
    row.menu.replaceChildren(...options.map(([value, text]) => new Option(text, value)));
  }
  row.menu.value = input.choices ? input.text : input.unit;
  row.menu.disabled = options.length < 2;
  if (input.choices) return;
  if (!row.typing && !row.dragging && row.box.value !== input.text) row.box.value = input.text;
  row.hint.textContent = input.hint;
  if (!row.slider) return;
  row.slider.max = input.stops.length - 1;
  row.slider.style.setProperty("--inside", track(input.inside, row.slider.max));
  if (!row.dragging && input.stops[row.slider.value] !== input.text) row.slider.value = input.stop;
}

export default function (component) {
  const root = rootOf(component, "sf-panel");
  const inputs = JSON.parse(component.data.text);
  const shape = JSON.stringify(inputs.map((input) => [input.name, !input.choices, !input.stops?.length]));
  if (root.shape !== shape) {
    root.shape = shape;
    root.replaceChildren();
    root.rows = inputs.map((input) => build(root, input));
  }
  inputs.forEach((input, index) => update(root.rows[index], input));
}
